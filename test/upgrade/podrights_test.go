//go:build upgrade

package upgrade

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/test/harness"
)

func TestPodCertificateRightsComeWithTheirAPI(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release harness.Version) {
		for name, tool := range map[string]struct {
			install, upgrade func(*testing.T, *harness.Cluster)
		}{
			"CLI": {
				install: func(t *testing.T, c *harness.Cluster) { c.CLIOf(t, release, "install", "--wait=false").Must(t) },
				upgrade: func(t *testing.T, c *harness.Cluster) { c.Install(t) },
			},
			"Helm": {
				install: func(t *testing.T, c *harness.Cluster) { c.InstallChart(t, release) },
				upgrade: func(t *testing.T, c *harness.Cluster) { c.InstallChart(t, harness.Checkout, "--reuse-values") },
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				cluster := harness.StartCluster(t, harness.Options{NoControllers: true, NoMutatingPolicies: true, Release: "1.34"})
				hasRole := func(name string) bool {
					return cluster.Exists(t, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}})
				}
				tool.install(t, cluster)
				tool.upgrade(t, cluster)
				if hasRole("certlet-pod-certificates-cluster") {
					t.Error("the rights were installed on 1.34")
				}
				cluster.UpgradeAPIServer(t)
				tool.upgrade(t, cluster)
				if !hasRole("certlet-pod-certificates-cluster") {
					t.Error("the rights were not installed once the cluster had the API")
				}
				if hasRole("certlet-restarts-namespaced") {
					t.Error("an upgrade turned restarts on")
				}
			})
		}
	})
}
