package e2e

import (
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/test/harness"
)

// A user's Certificate under the default issuer, which certlet then creates, and
// a Certificate with the label of those that it makes for annotations.
const uninstallManifests = `
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: users}
spec:
  secretName: users
  dnsNames: [webhook.$NAMESPACE.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {group: certlet.dev, kind: CertletClusterIssuer, name: default}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: generated
  labels: {app.kubernetes.io/managed-by: certlet}
  annotations: {certlet.dev/delete-secret: "true"}
spec:
  secretName: generated
  dnsNames: [generated.$NAMESPACE.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {group: certlet.dev, kind: CertletClusterIssuer, name: default}
`

// A workload for which certlet keeps a record, and an issuer for which it keeps a ClusterTrustBundle.
// Both are the user's, so the garbage collector removes neither of those.
const uninstallOwners = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {certlet.dev/restart: "true"}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web, volumeMounts: [{name: tls, mountPath: /tls}]}]
      volumes: [{name: tls, secret: {secretName: generated}}]
---
apiVersion: certlet.dev/v1
kind: CertletClusterIssuer
metadata: {name: company}
spec: {}
`

// The steps share a cluster, and each builds on the one before.
func TestUninstall(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{})
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, uninstallManifests)
	webhook := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "users"})
	webhook.Register(t, map[string]string{cmapi.WantInjectAnnotation: namespace + "/users"})
	calls := harness.KeepCalling(t, 100*time.Millisecond, webhook.Call)
	users, generated := cluster.WaitReady(t, namespace, "users"), cluster.WaitReady(t, namespace, "generated")
	ca := harness.Get[corev1.Secret](t, cluster, "certlet", "certlet-cluster-ca-default")
	cluster.RequestFor(t, harness.Pod{Namespace: namespace, Name: "pod", SignerName: defaultSigner}).Issued(t)
	bundle := harness.Await[certificatesv1.ClusterTrustBundle](t, cluster, "", trustBundleName("default"), nil)
	record := harness.Await[corev1.Secret](t, cluster, "certlet", podcert.RecordName(defaultSigner), nil)
	home := harness.Get[corev1.Namespace](t, cluster, "", "certlet")
	ownCRD := harness.Get[apiextensionsv1.CustomResourceDefinition](t, cluster, "", "certletclusterissuers."+certletv1.Group)
	leftovers := func(t *testing.T) string {
		return cluster.Kubectl(t, "get", "--all-namespaces", "-o=name", "deployments,serviceaccounts,leases,roles,rolebindings,clusterroles,clusterrolebindings,"+
			"validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingadmissionpolicies,mutatingadmissionpolicybindings").Must(t)
	}

	steps(t, step{"it asks first", func(t *testing.T) {
		if listed := cluster.CLI(t, "uninstall", "--purge", "--dry-run").Must(t); !strings.Contains(listed, "Secret certlet/"+ca.Name) {
			t.Errorf("the dry run does not list the CA:\n%s", listed)
		}
		for _, answer := range []string{"", "n\n"} {
			command := cluster.Command(harness.Binary(t), "uninstall")
			command.Stdin = strings.NewReader(answer)
			wantOutput(t, harness.Exec(t, command), 1, "nothing was removed")
		}
		harness.Get[appsv1.Deployment](t, cluster, "certlet", "certlet")
	}}, step{"the controller goes and TLS stays", func(t *testing.T) {
		cluster.Certlet.Stop(t)
		command := cluster.Command(harness.Binary(t), "uninstall")
		command.Stdin = strings.NewReader("y\n")
		harness.Exec(t, command).Must(t)
		if left := leftovers(t); strings.Contains(left, "certlet") {
			t.Errorf("left behind:\n%s", left)
		}
		if !cluster.Exists(t, ca) || !cluster.Exists(t, generated) {
			t.Error("a Secret was removed")
		}
		wantOutput(t, cluster.CLI(t, "uninstall"), 0, "nothing to remove")
	}}, step{"a reinstall goes on with the same CA", func(t *testing.T) {
		cluster.Install(t)
		cluster.Certlet.Start(t)
		cluster.Delete(t, generated)
		generated = harness.Await[corev1.Secret](t, cluster, namespace, "generated", nil)
		harness.Must(t, harness.Verify(generated.Data["tls.crt"], users.Data["ca.crt"], ""))
		calls.WantNoFailures(t)
	}}, step{"a purge spares what is not certlet's", func(t *testing.T) {
		notes := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: "notes"}}
		cluster.Create(t, notes)
		cluster.Certlet.Stop(t)
		wantOutput(t, cluster.CLI(t, "uninstall", "--purge", "--yes"), 0,
			"keeping the CRDs of cert-manager.io: they hold Certificate "+namespace+"/users, which", "keeping the namespace certlet: it holds ConfigMap certlet/notes, which")
		cluster.WaitGone(t, ca, generated, ownCRD, bundle, record)
		harness.Get[cmapi.Certificate](t, cluster, namespace, "users")
		harness.Must(t, webhook.Call())
		cluster.Delete(t, notes)
	}}, step{"with nothing of the user's left, a purge leaves nothing", func(t *testing.T) {
		cluster.Delete(t, harness.Get[cmapi.Certificate](t, cluster, namespace, "users"))
		cluster.CLI(t, "uninstall", "--purge", "--yes").Must(t)
		cluster.WaitGone(t, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: certificatesCRD}})
		if !cluster.Exists(t, users) || harness.Get[corev1.Namespace](t, cluster, "", "cert-manager").DeletionTimestamp != nil {
			t.Error("the user's Secret or the cert-manager namespace was removed")
		}
	}}, step{"an install waits for the purge to finish", func(t *testing.T) {
		cluster.Install(t, "--restarts")
		if harness.Get[corev1.Namespace](t, cluster, "", "certlet").UID == home.UID {
			t.Error("the purge kept the namespace")
		}
		cluster.Certlet.Start(t)
		cluster.Apply(t, namespace, uninstallManifests)
		cluster.WaitReady(t, namespace, "generated")
	}}, step{"a purge takes records and bundles, and leaves their owners", func(t *testing.T) {
		cluster.Apply(t, namespace, uninstallOwners)
		record := harness.Await[corev1.ConfigMap](t, cluster, namespace, certletv1.RestartRecordPrefix+"deployment-web", nil)
		bundle := harness.Await[certificatesv1.ClusterTrustBundle](t, cluster, "", podcert.BundleName("company"), nil)
		cluster.Certlet.Stop(t)
		cluster.CLI(t, "uninstall", "--purge", "--yes").Must(t)
		cluster.WaitGone(t, record, bundle)
		harness.Get[appsv1.Deployment](t, cluster, namespace, "web")
		harness.Get[certletv1.CertletClusterIssuer](t, cluster, "", "company")
	}})
}
