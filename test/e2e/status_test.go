package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/test/harness"
)

// statusOf runs `certlet status -o json`, which must exit with code.
func statusOf(t *testing.T, cluster *harness.Cluster, code int, args ...string) (inv inventory.Inventory) {
	t.Helper()
	result := cluster.CLI(t, append([]string{"status", "-o", "json"}, args...)...)
	if result.Code != code {
		t.Fatalf("want exit code %d: %s", code, result)
	}
	harness.Must(t, json.Unmarshal([]byte(result.Stdout), &inv))
	return inv
}

// entryOf is empty if the inventory has no such kind and name.
func entryOf(inv inventory.Inventory, kind, name string) inventory.Entry {
	for _, e := range slices.Concat(inv.Issuers, inv.Certificates) {
		if e.Kind == kind && e.Name == name {
			return e
		}
	}
	return inventory.Entry{}
}

func TestStatusShowsWhatTheControllerHasDone(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, `
{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: internal}, spec: {overlap: 1h}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {certlet.dev/serving-secret: web-tls, certlet.dev/issuer: CertletIssuer/internal}}, spec: {ports: [{port: 443}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: roots, annotations: {certlet.dev/inject: CertletIssuer/internal}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {defaultBackend: {service: {name: web, port: {number: 443}}}, tls: [{secretName: web-tls}]}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  serviceAccountName: web
  containers: [{name: server, image: example.com/web}]
  volumes:
    - {name: tls, secret: {secretName: web-tls}}
    - {name: roots, configMap: {name: roots}}
    - {name: own, projected: {sources: [{podCertificate: {signerName: certletissuers.certlet.dev/$NAMESPACE.internal, keyType: ECDSAP256, credentialBundlePath: all.pem}}]}}`)
	leaf := harness.Leaf(t, cluster.WaitReady(t, namespace, "web-tls"))
	podLeaf := cluster.RequestFor(t, harness.Pod{
		Namespace: namespace, Name: "web", UID: harness.Get[corev1.Pod](t, cluster, namespace, "web").UID, SignerName: "certletissuers.certlet.dev/" + namespace + ".internal",
	}).Issued(t).Leaf
	awaitRoots(t, cluster, namespace, "internal")
	cluster.CLI(t, "rotate", "internal", "-n", namespace).Must(t)

	var inv inventory.Inventory
	harness.Eventually(t, "the controller, the rotation and the pod's record show", func() error {
		inv = statusOf(t, cluster, 0, "-n", namespace)
		if inv.Controller.State != lease.Running {
			return fmt.Errorf("the controller is %+v", inv.Controller)
		}
		if issuer, pod := entryOf(inv, "CertletIssuer", "internal"), entryOf(inv, "PodCertificate", "web"); issuer.Rotation == nil || !pod.ChainEnds.Equal(podLeaf.NotAfter) {
			return fmt.Errorf("got %+v and %+v", issuer, pod)
		}
		return nil
	})
	issuer := entryOf(inv, "CertletIssuer", "internal")
	if step := issuer.Rotation; step.Step != rotation.Trust || step.Deadline.IsZero() || len(issuer.Roots) != 2 || fmt.Sprint(issuer.Readers) != fmt.Sprintf("[ConfigMap/%s/roots Pod/%[1]s/web]", namespace) {
		t.Errorf("the issuer is %+v, in %+v", issuer, step)
	}
	crt := entryOf(inv, "Certificate", "web-tls")
	if crt.Type != "serving" || crt.Serial != leaf.SerialNumber.Text(16) || !crt.ChainEnds.Equal(leaf.NotAfter) || !crt.Renews.Before(leaf.NotAfter) || crt.Renews.IsZero() ||
		fmt.Sprint(crt.Readers) != fmt.Sprintf("[Ingress/%s/web Pod/%[1]s/web]", namespace) {
		t.Errorf("the certificate is %+v", crt)
	}
	if len(inv.Certificates) != 2 {
		t.Errorf("want only the namespace's two certificates, got %+v", inv.Certificates)
	}
}

// The steps add to one cluster, in which no controller ever runs.
func TestStatusWithoutCertlet(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	if got, want := cluster.CLI(t, "status").Must(t), "0 issuers and 0 certificates.\ncertlet was not found in this cluster.\n"; got != want {
		t.Errorf("on an empty cluster status printed %q", got)
	}

	namespace, ca := cluster.Namespace(t), harness.NewCA(t, "=1+1\x1b[2J", 365*24*time.Hour)
	cluster.Create(t,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "cert-manager"}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "cert-manager", Name: "ca"}, Data: ca.Data()},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "tls"}, Type: corev1.SecretTypeTLS, Data: ca.Issue(t, "web").DataUnder(ca)})
	if e := entryOf(statusOf(t, cluster, 0), "Secret", "tls"); e.State != inventory.OK || !e.ChainEnds.Equal(ca.Certificate.NotAfter) {
		t.Errorf("with no CRD the Secret is %+v", e)
	}
	for _, format := range []string{"--all", "-ojson", "-ocsv"} {
		if out := cluster.CLI(t, "status", format).Must(t); !strings.Contains(out, "1+1") || regexp.MustCompile("\x1b|,=|PRIVATE").MatchString(out) {
			t.Errorf("status %s printed %q", format, out)
		}
	}

	cluster.ApplyConfig(t, "crd/cert-manager")
	cluster.Apply(t, namespace, `
{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: company}, spec: {ca: {secretName: ca}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: web}, spec: {secretName: tls, dnsNames: [web], issuerRef: {kind: ClusterIssuer, name: company}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: odd, labels: {app: odd}}, spec: {secretName: odd, duration: 90d, issuerRef: {name: company}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tenant}, rules: [{apiGroups: [cert-manager.io], resources: [certificates], verbs: [list]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
subjects: [{kind: User, name: tenant}]`)
	inv := statusOf(t, cluster, 0, "-n", namespace)
	if e := entryOf(inv, "ClusterIssuer", "company"); !e.ChainEnds.Equal(ca.Certificate.NotAfter) {
		t.Errorf("the issuer is %+v", e)
	}
	if web, odd := entryOf(inv, "Certificate", "web"), entryOf(inv, "Certificate", "odd"); web.Serial == "" || !strings.Contains(odd.Message, "90d") || len(inv.Certificates) != 2 {
		t.Errorf("the certificates are %+v", inv.Certificates)
	}

	wantCLI(t, cluster, namespace, "renew --wait -l app=odd", 1, `90d.*\ncertlet: 1 of 1 Certificates could not be asked to renew, as shown above`)

	tenant := []string{"status", "-n", namespace, "--kubeconfig=" + cluster.WriteKubeconfig(t, cluster.ConfigAs("tenant"))}
	harness.Eventually(t, "the tenant's role is in force", func() error {
		result := cluster.CLI(t, tenant...)
		if result.Code != 3 || !strings.Contains(result.Stdout, namespace+"/web") || !regexp.MustCompile(`(?s)may not read .*secrets`).MatchString(result.Stdout) {
			return fmt.Errorf("got %s", result)
		}
		return nil
	})
	if result := cluster.CLI(t, append(tenant, "-ocsv")...); result.Code != 3 || !strings.Contains(result.Stdout, "\nsecrets,"+namespace+",,,unread,") || !strings.Contains(result.Stderr, "secrets") {
		t.Errorf("the CSV must own up to its gaps: %s", result)
	}
	harness.Must(t, cluster.Writes(t).By("tenant").AtMost(0))

	cluster.Apply(t, namespace, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: certlet}
spec:
  selector: {matchLabels: {app: certlet}}
  template: {metadata: {labels: {app: certlet}}, spec: {containers: [{name: certlet, image: certlet, args: [run, --cluster-resource-namespace=pki]}]}}`)
	if e := entryOf(statusOf(t, cluster, 0), "ClusterIssuer", "company"); e.Secret != "pki/ca" {
		t.Errorf("with the controller's --cluster-resource-namespace the issuer is %+v", e)
	}
}
