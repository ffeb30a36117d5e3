//go:build clients

package clients

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

const (
	// leaf names the Certificate and Secret that both ends of a handshake use.
	leaf = "app"
	// bundle names the ConfigMap that its roots are injected into, or published in.
	bundle = "roots"
	// password is also in testdata/Peer.java.
	password = "changeit"
)

func startCertlet(t *testing.T) *harness.Cluster {
	t.Helper()
	t.Logf("testing %s", harness.Binary(t))
	return harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--trust-settle=2s"}})
}

// A stage is one scenario's namespace.
type stage struct {
	*harness.Cluster
	t         *testing.T
	namespace string
}

func (s stage) cli(args ...string) {
	s.t.Helper()
	harness.Exec(s.t, s.Command(s.Certlet.Binary, append(args, "--namespace", s.namespace)...)).Must(s.t)
}

func (s stage) dnsName() string { return leaf + "." + s.namespace + ".svc" }

// issueLeaf makes the leaf in every format, and a ConfigMap that follows it.
func (s stage) issueLeaf(issuer cmmeta.IssuerReference, edits ...func(*cmapi.CertificateSpec)) {
	s.t.Helper()
	s.Create(s.t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.namespace, Name: bundle, Annotations: map[string]string{certletv1.InjectAnnotation: leaf},
	}})
	s.issueCertificate(issuer, edits...)
}

// issueCertificate is issueLeaf without the ConfigMap.
func (s stage) issueCertificate(issuer cmmeta.IssuerReference, edits ...func(*cmapi.CertificateSpec)) {
	s.t.Helper()
	certificate := harness.NewCertificate(s.namespace, leaf)
	spec := &certificate.Spec
	spec.IssuerRef = issuer
	spec.Usages = []cmapi.KeyUsage{cmapi.UsageDigitalSignature, cmapi.UsageServerAuth, cmapi.UsageClientAuth}
	spec.PrivateKey.Encoding = cmapi.PKCS8 // Java reads no other
	spec.Keystores = &cmapi.CertificateKeystores{
		JKS:    &cmapi.JKSKeystore{Create: true, Password: new(password)},
		PKCS12: &cmapi.PKCS12Keystore{Create: true, Password: new(password)},
	}
	for _, edit := range edits {
		edit(spec)
	}
	s.Create(s.t, certificate)
	s.WaitReady(s.t, s.namespace, leaf)
}

// await waits until check passes and the ConfigMap has the leaf's root, and returns that moment.
func (s stage) await(what string, check func(moment) error) moment {
	s.t.Helper()
	var now moment
	harness.Eventually(s.t, what, func() error {
		now = moment{
			secret:    harness.Get[corev1.Secret](s.t, s.Cluster, s.namespace, leaf),
			configMap: harness.Get[corev1.ConfigMap](s.t, s.Cluster, s.namespace, bundle),
		}
		if !holds([]byte(now.configMap.Data[cmmeta.TLSCAKey]), now.root(s.t)) {
			return errors.New("the ConfigMap lacks the leaf's root")
		}
		return check(now)
	})
	return now
}

func (s stage) settled() moment {
	s.t.Helper()
	return s.await("the leaf's root to be injected", func(moment) error { return nil })
}

// renewIntermediate renews a CA's Certificate, and waits until the leaf's chain has the new one.
func (s stage) renewIntermediate(name string) {
	s.t.Helper()
	old := harness.Leaf(s.t, s.WaitReady(s.t, s.namespace, name))
	s.cli("renew", name)
	s.await("the renewed intermediate to reach the leaf", func(now moment) error {
		renewed := harness.Leaf(s.t, harness.Get[corev1.Secret](s.t, s.Cluster, s.namespace, name))
		if renewed.Equal(old) || !holds(now.secret.Data[corev1.TLSCertKey], renewed) {
			return errors.New("tls.crt does not have it")
		}
		return nil
	})
}

// distrustOn returns the way to distrust a root by annotating a Certificate or a certlet
// issuer. Every release has that annotation, and not every one has `certlet distrust`.
func (s stage) distrustOn(object client.Object) func(*x509.Certificate) {
	return func(root *x509.Certificate) {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "%x"}}}`, certletv1.DistrustAnnotation, sha256.Sum256(root.Raw))
		harness.Must(s.t, s.Client.Patch(s.t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
	}
}

func (s stage) certificate(name string) *cmapi.Certificate {
	s.t.Helper()
	return harness.Get[cmapi.Certificate](s.t, s.Cluster, s.namespace, name)
}

func holds(text []byte, certificate *x509.Certificate) bool {
	certificates, _ := harness.ParseCertificates(text) // a ConfigMap is empty at first
	return slices.ContainsFunc(certificates, certificate.Equal)
}
