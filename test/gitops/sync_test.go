package gitops

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/certlet/certlet/test/harness"
)

// application has each of certlet's kinds. The import stays unready, since its namespace has no credentials.
const application = `
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: certlet.dev/v1
kind: CertletIssuer
metadata: {name: internal, namespace: shop}
spec: {}
---
apiVersion: certlet.dev/v1
kind: CertletClusterIssuer
metadata: {name: company}
spec: {}
---
apiVersion: certlet.dev/v1
kind: CertificateImport
metadata: {name: broken, namespace: shop}
spec: {secretName: imported, acm: {domainName: shop.example.com, region: eu-west-1}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: database, namespace: shop}
spec:
  secretName: database
  dnsNames: [database.shop.svc]
  duration: 24h
  issuerRef: {group: certlet.dev, kind: CertletIssuer, name: internal}
`

func readFiles(t *testing.T, paths ...string) (all objects) {
	t.Helper()
	for _, path := range paths {
		text, err := os.ReadFile(filepath.Join(harness.Root(), path))
		harness.Must(t, err)
		all = append(all, harness.Decode(t, string(text))...)
	}
	return all
}

func only(t *testing.T, all objects, kind string) *unstructured.Unstructured {
	t.Helper()
	i := slices.IndexFunc(all, func(object *unstructured.Unstructured) bool { return object.GetKind() == kind })
	if i < 0 {
		t.Fatalf("found no %s", kind)
	}
	return all[i]
}

func fromFiles(t *testing.T, cluster *harness.Cluster) objects {
	base := "deploy/standalone.yaml"
	if cluster.MutatingPolicyVersion == "v1" {
		base = "deploy/standalone-guarded.yaml"
	}
	return readFiles(t, base, "deploy/crds.yaml", "deploy/restarts.yaml", "deploy/pod-certificates.yaml")
}

func fromChart(t *testing.T, cluster *harness.Cluster) objects {
	rendered := cluster.Helm(t, "template", "certlet", harness.Checkout.Chart(), "--namespace=certlet", "--dry-run=server",
		"--set=certManagerCRDs.enabled=true,restarts.enabled=true,replicas=2,networkPolicy.enabled=true,priorityClassName=system-cluster-critical").Must(t)
	return harness.Decode(t, rendered+"\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: certlet}}")
}

func TestOneSyncHoldsCertletAndItsUsers(t *testing.T) {
	for name, source := range map[string]func(*testing.T, *harness.Cluster) objects{"files": fromFiles, "chart": fromChart} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartCluster(t, harness.Options{})
			flux, certlet, users := newFlux(cluster), source(t, cluster), harness.Decode(t, application)
			issuer, clusterIssuer, broken := only(t, users, "CertletIssuer"), only(t, users, "CertletClusterIssuer"), only(t, users, "CertificateImport")

			flux.sync(t, slices.Concat(users, certlet))
			for _, unseen := range (objects{issuer, clusterIssuer, broken}) {
				flux.wantInProgress(t, unseen)
			}
			controller := cluster.RunCertlet(t, "--leader-elect=false")
			flux.wantReady(t, issuer, clusterIssuer)
			cluster.WaitReady(t, "shop", "database")
			cluster.WaitEvent(t, "CertificateImport", "shop", "broken", "Warning")
			flux.wantInProgress(t, broken)

			// An old Ready does not answer for a new spec.
			controller.Stop(t)
			harness.Must(t, unstructured.SetNestedStringSlice(issuer.Object, []string{"*.shop.svc"}, "spec", "allow", "dnsNames"))
			wantWritten(t, flux.sync(t, slices.Concat(users, certlet)), "CertletIssuer/shop/internal")
			flux.wantInProgress(t, issuer)
			controller.Start(t)
			flux.wantReady(t, issuer)

			cluster.Kubectl(t, "--namespace=certlet", "set", "image", "deployment/certlet", "certlet=other").Must(t)
			wantWritten(t, flux.sync(t, slices.Concat(users, certlet)), "Deployment/certlet/certlet")
			wantPoliciesAsShipped(t, cluster, certlet)
		})
	}
}

func wantWritten(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("Flux wrote %q, want %q", got, want)
	}
}

// wantPoliciesAsShipped compares as Argo CD does, without asking the API server for its
// defaults. A policy's rules are one atomic field, so a default inside them is drift.
func wantPoliciesAsShipped(t *testing.T, cluster *harness.Cluster, shipped objects) {
	t.Helper()
	guarded := false
	for _, object := range shipped {
		if !strings.Contains(object.GetKind(), "AdmissionPolicy") {
			continue
		}
		live := object.DeepCopy()
		harness.Must(t, cluster.Lookup("", object.GetName(), live))
		if diff := cmp.Diff(object.Object["spec"], live.Object["spec"]); diff != "" {
			t.Errorf("%s %s (-shipped +stored):\n%s", object.GetKind(), object.GetName(), diff)
		}
		guarded = guarded || object.GetName() == "certlet-ca-bundle-guard"
	}
	if want := cluster.MutatingPolicyVersion == "v1"; guarded != want {
		t.Errorf("the guard is there: %t, want %t", guarded, want)
	}
}
