package e2e

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/faults"
	"github.com/certlet/certlet/test/harness"
)

// createClusterIssuer returns an issuer that is named after a namespace, and its roots.
func createClusterIssuer(t *testing.T, cluster *harness.Cluster, name string) (*certletv1.CertletClusterIssuer, []byte) {
	issuer := &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: name}}
	cluster.Create(t, issuer)
	cluster.DeleteAtEnd(t, issuer)
	return issuer, trustBundle(t, cluster, name)
}

func TestTrustBundleFollowsItsIssuer(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	issuer, first := createClusterIssuer(t, cluster, namespace)
	name := trustBundleName(issuer.Name)
	repaired := func() *certificatesv1.ClusterTrustBundle {
		return harness.Await(t, cluster, "", name, func(bundle *certificatesv1.ClusterTrustBundle) error {
			if owners := bundle.OwnerReferences; bundle.Spec.TrustBundle != string(first) || len(owners) != 1 || owners[0].UID != issuer.UID {
				return fmt.Errorf("it has %d roots and the owners %v", len(harness.Roots(t, []byte(bundle.Spec.TrustBundle))), owners)
			}
			return nil
		})
	}
	harness.Update(t, cluster, "", name, func(bundle *certificatesv1.ClusterTrustBundle) {
		bundle.Spec.TrustBundle, bundle.OwnerReferences = bundle.Spec.TrustBundle+string(harness.NewCA(t, "stranger", time.Hour).CertPEM), nil
	})
	cluster.Delete(t, repaired())
	repaired()

	pod := harness.Pod{Namespace: namespace, Name: "old", SignerName: clusterSigner + issuer.Name, Services: "web"}
	old := cluster.RequestFor(t, pod).Issued(t)
	cluster.CLI(t, "rotate", issuer.Name).Must(t)
	cluster.WaitEvent(t, certletv1.ClusterIssuerKind, "", issuer.Name, "RotationSwitch")
	pod.Name = "new"
	next, both := cluster.RequestFor(t, pod).Issued(t), trustBundle(t, cluster, issuer.Name)
	host := "web." + namespace + ".svc"
	harness.Must(t, mutualHandshake(old, next, host, both))
	harness.Must(t, mutualHandshake(next, old, host, both))
	if mutualHandshake(old, next, host, first) == nil {
		t.Error("the new pod's certificate is under the old root")
	}
}

func TestInjectNamesAnIssuer(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	configMap := func(t *testing.T, namespace, name, value string) {
		cluster.Create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{certletv1.InjectAnnotation: value}}})
	}
	awaitRoots := func(t *testing.T, namespace, name string, want []byte) {
		harness.Await(t, cluster, namespace, name, func(configMap *corev1.ConfigMap) error {
			if got := configMap.Data["ca.crt"]; got != string(want) {
				return fmt.Errorf("its ca.crt is %q", got)
			}
			return nil
		})
	}
	run := func(name string, test func(t *testing.T, namespace string)) {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, cluster.Namespace(t)) })
	}

	run("on every kind, before the issuer exists", func(t *testing.T, namespace string) {
		cluster.Apply(t, namespace, injectTargets(namespace, certletv1.InjectAnnotation, "CertletClusterIssuer/"+namespace))
		configMap(t, namespace, "roots", "CertletClusterIssuer/"+namespace)
		cluster.WaitEvent(t, "ConfigMap", namespace, "roots", "Warning UnresolvedReference", fmt.Sprintf("CertletClusterIssuer %q does not exist", namespace))
		_, roots := createClusterIssuer(t, cluster, namespace)
		awaitInjected(t, cluster, namespace, roots)
		awaitRoots(t, namespace, "roots", roots)
	})
	run("on an entry that calls a URL, and beside serving-secret", func(t *testing.T, namespace string) {
		_, roots := createClusterIssuer(t, cluster, namespace)
		webhook := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "tls"})
		configuration := webhook.Configuration(map[string]string{certletv1.InjectAnnotation: "CertletClusterIssuer/" + namespace, certletv1.ServingSecretAnnotation: "tls"})
		byURL := *configuration.Webhooks[0].DeepCopy()
		byURL.Name, byURL.Rules, byURL.ClientConfig = "url.example.com", nil, admissionv1.WebhookClientConfig{URL: new("https://127.0.0.1/never-called")}
		configuration.Webhooks = append(configuration.Webhooks, byURL)
		cluster.Create(t, configuration)
		cluster.DeleteAtEnd(t, configuration)
		harness.Eventually(t, "a call under the Secret's certificate", webhook.Call)
		entries := harness.Get[admissionv1.ValidatingWebhookConfiguration](t, cluster, "", configuration.Name).Webhooks
		if !bytes.Contains(entries[0].ClientConfig.CABundle, roots) || !bytes.Equal(entries[1].ClientConfig.CABundle, roots) {
			t.Errorf("the entries are %+v", entries)
		}
	})
	run("a CertletIssuer, only on a ConfigMap of its namespace", func(t *testing.T, namespace string) {
		elsewhere := cluster.Namespace(t)
		cluster.Apply(t, namespace, "{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: ca}}")
		cluster.Apply(t, namespace, injectTargets(namespace, certletv1.InjectAnnotation, "CertletIssuer/ca"))
		configMap(t, namespace, "own", "CertletIssuer/ca")
		configMap(t, elsewhere, "bare", "CertletIssuer/ca")
		configMap(t, elsewhere, "reaching", "CertletIssuer/"+namespace+"/ca")
		configMap(t, elsewhere, "foreign", "ClusterIssuer/ca")
		cluster.WaitEvent(t, "MutatingWebhookConfiguration", "", namespace, "Warning InvalidReference", "only a ConfigMap can name a CertletIssuer")
		cluster.WaitEvent(t, "ConfigMap", elsewhere, "bare", "Warning UnresolvedReference", `CertletIssuer "ca" does not exist`)
		for _, name := range []string{"reaching", "foreign"} {
			cluster.WaitEvent(t, "ConfigMap", elsewhere, name, "Warning InvalidReference", "CertletClusterIssuer/NAME")
		}
		awaitRoots(t, namespace, "own", harness.Get[certletv1.CertletIssuer](t, cluster, namespace, "ca").Status.CABundle)
	})
	run("doctor knows the annotation", func(t *testing.T, _ string) {
		stage := faults.NewStage(t, cluster, startMockKubelet(t, cluster).Node)
		stage.Configuration.Annotations = map[string]string{certletv1.InjectAnnotation: "CertletClusterIssuer/" + stage.Namespace}
		stage.Webhook().ClientConfig.CABundle = nil
		stage.Deploy()
		cluster.WaitEvent(t, "ValidatingWebhookConfiguration", "", stage.Namespace, "UnresolvedReference")
		faults.Diagnose(t, cluster).Want(t, stage.Namespace, "failing EmptyBundle, failing BrokenInjection", "certlet.dev/inject asks for it", "does not exist")
	})
}
