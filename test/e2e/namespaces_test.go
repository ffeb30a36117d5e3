package e2e

import (
	"fmt"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// selfSignedServing is the Certificate "tls" for the Service "webhook", with its Issuer.
const selfSignedServing = `
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: selfsigned}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: tls}
spec: {secretName: tls, dnsNames: [webhook.$NAMESPACE.svc], issuerRef: {name: selfsigned}}
`

func TestServingSomeNamespaces(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	shop, billing, outside := cluster.Namespace(t), cluster.Namespace(t), cluster.Namespace(t)
	cluster.InstallChart(t, harness.Checkout, fmt.Sprintf("--set=namespaces={%s,%s}", shop, billing))
	certlet := cluster.RunCertlet(t)
	cluster.Apply(t, outside, selfSignedServing)
	notServed := func(namespace string) string {
		return fmt.Sprintf("does not serve namespace %q; add it to --namespaces", namespace)
	}

	t.Run("it has no Secret elsewhere", func(t *testing.T) {
		for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
			for namespace, want := range map[string]bool{shop: true, "certlet": true, outside: false, "kube-system": false, metav1.NamespaceAll: false} {
				wantAccess(t, cluster, harness.CertletUser, want, authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Resource: "secrets"})
			}
		}
	})

	t.Run("cert-manager's manifests work", func(t *testing.T) {
		cluster.Apply(t, shop, selfSignedServing)
		webhook := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: shop, Secret: "tls"})
		webhook.Register(t, map[string]string{cmapi.WantInjectAnnotation: shop + "/tls"})
		harness.Eventually(t, "an admission call", webhook.Call)
	})

	t.Run("an annotation works", func(t *testing.T) {
		webhook := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: billing, Secret: "tls"})
		webhook.Register(t, map[string]string{certletv1.ServingSecretAnnotation: "tls"})
		harness.Eventually(t, "an admission call", webhook.Call)
	})

	t.Run("a pod gets its certificate", func(t *testing.T) {
		unserved := cluster.RequestFor(t, harness.Pod{Namespace: outside, Name: "pod", SignerName: defaultSigner})
		files := cluster.RequestFor(t, harness.Pod{Namespace: shop, Name: "pod", SignerName: defaultSigner}).Files(t)
		harness.Must(t, harness.Verify(files[corev1.TLSCertKey], trustBundle(t, cluster, "default"), ""))
		harness.Must(t, cluster.CertletWrites(t).To("podcertificaterequests", outside, unserved.Name).AtMost(0))
	})

	t.Run("a reference outside the list is explained", func(t *testing.T) {
		for service, annotations := range map[string]map[string]string{
			"certificate": {cmapi.WantInjectAnnotation: outside + "/tls"},
			"secret":      {cmapi.WantInjectFromSecretAnnotation: outside + "/tls"},
			"serving":     {certletv1.ServingSecretAnnotation: "serving"},
			"inject":      {certletv1.InjectAnnotation: "true"},
		} {
			webhook := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: outside, Service: service, Secret: "tls"})
			cluster.WaitEvent(t, "ValidatingWebhookConfiguration", "", webhook.Register(t, annotations).Name, "Warning", notServed(outside))
		}
		cluster.Apply(t, "", "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: ca}, spec: {ca: {secretName: ca}}}")
		harness.Await(t, cluster, "", "ca", func(issuer *cmapi.ClusterIssuer) error {
			if conditions := issuer.Status.Conditions; len(conditions) == 0 || !strings.Contains(conditions[0].Message, notServed("cert-manager")) {
				return fmt.Errorf("its conditions are %+v", conditions)
			}
			return nil
		})
	})

	if cluster.Exists(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: outside, Name: "tls"}}) {
		t.Error("a Certificate outside the list was issued")
	}
	if log := certlet.Log(); strings.Contains(log, "forbidden") {
		t.Errorf("certlet asked for more than its Roles give:\n%s", log)
	}
}
