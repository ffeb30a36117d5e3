package e2e

import (
	"path/filepath"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// Here cert-manager's CRDs and namespace are someone else's. In test/cluster they are absent.
func TestChartLeavesWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	cluster.Kubectl(t, "create", "--filename", filepath.Join(harness.Root(), "deploy", "crds.yaml")).Must(t)
	cluster.Kubectl(t, "wait", "--for=condition=Established", "crd", "--all").Must(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "cert-manager"}}
	cluster.Create(t, namespace)
	crd := harness.Get[apiextensionsv1.CustomResourceDefinition](t, cluster, "", "certificates.cert-manager.io")

	steps(t, step{"install and upgrade", func(t *testing.T) {
		cluster.InstallChart(t, harness.Checkout, "--set=mode=plugin")
		cluster.InstallChart(t, harness.Checkout, "--set=mode=auto,guard.enabled=true,replicas=2,networkPolicy.enabled=true")
		wantOutput(t, cluster.CLI(t, "install", "--wait=false"), 1, "is managed by Helm")
		cluster.Kubectl(t, "apply", "--filename", filepath.Join(harness.Root(), "config", "samples", "issuer.yaml")).Must(t)
	}}, step{"uninstall", func(t *testing.T) {
		cluster.Helm(t, "uninstall", "certlet", "--namespace=certlet").Must(t)
		harness.Get[cmapi.Certificate](t, cluster, "default", "database")
		harness.Get[certletv1.CertletIssuer](t, cluster, "default", "internal")
		if now := harness.Get[apiextensionsv1.CustomResourceDefinition](t, cluster, "", crd.Name); now.ResourceVersion != crd.ResourceVersion {
			t.Error("cert-manager's CRD was written")
		}
		if now := harness.Get[corev1.Namespace](t, cluster, "", namespace.Name); now.ResourceVersion != namespace.ResourceVersion {
			t.Error("cert-manager's namespace was written")
		}
	}}, step{"from certlet install to the chart", func(t *testing.T) {
		cluster.CLI(t, "install", "--wait=false").Must(t)
		cluster.CLI(t, "uninstall", "--yes").Must(t)
		cluster.InstallChart(t, harness.Checkout, "--take-ownership", "--force-conflicts")
		harness.Get[certletv1.CertletIssuer](t, cluster, "default", "internal")
	}})
}
