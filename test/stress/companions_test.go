//go:build stress

package stress

import (
	"bytes"
	"crypto/x509"
	"errors"
	"slices"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

func TestCompanionsInBothModes(t *testing.T) {
	t.Parallel()
	t.Run("standalone", func(t *testing.T) { testCompanions(t, harness.Start(t, harness.Options{NoControllers: true})) })
	t.Run("beside cert-manager", func(t *testing.T) {
		c := harness.StartCluster(t, harness.Options{NoControllers: true})
		c.InstallCertManager(t)
		c.Install(t)
		c.Certlet = c.RunCertlet(t)
		testCompanions(t, c)
	})
}

func testCompanions(t *testing.T, c *harness.Cluster) {
	const name = "till"
	namespace := c.Namespace(t)
	c.Create(t, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{
			certletv1.ServingSecretAnnotation:      name,
			cmapi.PrivateKeyAlgorithmAnnotationKey: "RSA",
			cmapi.PrivateKeyEncodingAnnotationKey:  "PKCS8",
			cmapi.UsagesAnnotationKey:              "digital signature, server auth, client auth",
			cmapi.IngressSecretTemplate:            `{"labels": {"team": "shop"}}`,
		}},
		Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	})
	issued := c.WaitReady(t, namespace, name)
	leaf := harness.Leaf(t, issued)
	if !bytes.HasPrefix(issued.Data[corev1.TLSPrivateKeyKey], []byte("-----BEGIN PRIVATE KEY")) || leaf.PublicKeyAlgorithm != x509.RSA {
		t.Errorf("the key is %s, want RSA as PKCS#8", leaf.PublicKeyAlgorithm)
	}
	if !slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageClientAuth) || issued.Labels["team"] != "shop" {
		t.Errorf("the usages are %v, and the labels %q", leaf.ExtKeyUsage, issued.Labels)
	}

	annotate := func(key, value string) {
		harness.Update(t, c, namespace, name, func(service *corev1.Service) { service.Annotations[key] = value })
	}
	annotate(cmapi.DurationAnnotationKey, "90d")
	c.WaitEvent(t, "Service", namespace, name, "Warning InvalidAnnotation", cmapi.DurationAnnotationKey)
	annotate(cmapi.AltNamesAnnotationKey, "shop.example.com")
	annotate(cmapi.DurationAnnotationKey, "48h")
	c.WaitEvent(t, "Service", namespace, name, "Warning CertificateNotIssued", "shop.example.com")
	if !harness.Leaf(t, harness.Get[corev1.Secret](t, c, namespace, name)).Equal(leaf) {
		t.Error("the certificate was replaced")
	}

	annotate(cmapi.AltNamesAnnotationKey, "desk."+namespace+".svc")
	harness.Await(t, c, namespace, name, func(secret *corev1.Secret) error {
		if !slices.Contains(harness.Leaf(t, secret).DNSNames, "desk."+namespace+".svc") {
			return errors.New("the certificate lacks the corrected name")
		}
		return nil
	})
}
