//go:build upgrade

package upgrade

import (
	"strings"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

// Helm cannot upgrade a release whose stored manifest holds MutatingAdmissionPolicy v1beta1 once
// the cluster has stopped serving that. The commands are those of docs/reference/helm.md.
func TestHelmReleaseLeavesV1beta1(t *testing.T) {
	upgrade := []string{"upgrade", "certlet", harness.Checkout.Chart(), "--namespace=certlet", "--reuse-values"}
	forEachRelease(t, func(t *testing.T, release harness.Version) {
		for name, leave := range map[string]func(t *testing.T, cluster *harness.Cluster){
			"before the cluster does": func(t *testing.T, cluster *harness.Cluster) {
				cluster.Helm(t, append(upgrade, "--set=guard.enabled=auto")...).Must(t)
				cluster.UpgradeAPIServer(t)
			},
			"afterwards": func(t *testing.T, cluster *harness.Cluster) {
				cluster.UpgradeAPIServer(t)
				if stuck := cluster.Helm(t, upgrade...); !strings.Contains(stuck.Stderr, "no matches for kind") {
					t.Fatalf("want an upgrade that fails on the stored manifest, got %s", stuck)
				}
				values := cluster.Helm(t, "get", "values", "certlet", "--namespace=certlet", "--output=yaml").Must(t)
				cluster.Kubectl(t, "delete", "secrets", "--namespace=certlet", "--selector=owner=helm,name=certlet").Must(t)
				cluster.Helm(t, "install", "certlet", harness.Checkout.Chart(), "--namespace=certlet", "--values="+cluster.WriteFile(t, "values.yaml", []byte(values))).Must(t)
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				cluster := harness.StartCluster(t, harness.Options{NoControllers: true, Release: "1.34"})
				cluster.InstallChart(t, release, "--set=guard.enabled=true,certManagerServiceAccount.name=kept")
				cluster.ApplyConfig(t, "crd/cert-manager")
				identities := func() string {
					return cluster.Kubectl(t, "get", "--namespace=certlet", "--output=jsonpath={.items[*].metadata.uid}",
						"deployment/certlet", "crd/certletissuers.certlet.dev").Must(t)
				}
				before := identities()

				leave(t, cluster)

				cluster.Helm(t, upgrade...).Must(t)
				if after := identities(); after != before {
					t.Errorf("objects were made anew: the UIDs were %s, and are %s", before, after)
				}
				if manifest := cluster.Helm(t, "get", "manifest", "certlet", "--namespace=certlet").Must(t); !strings.Contains(manifest, "name: kept") {
					t.Error("the release has lost its values")
				}
				if !cluster.Exists(t, cluster.MutatingPolicyBinding("certlet-ca-bundle-guard")) {
					t.Error("the release has no guard")
				}
				cluster.AwaitPolicies(t) // a request gets its requester's identity
				cluster.Helm(t, "uninstall", "certlet", "--namespace=certlet").Must(t)
			})
		}
	})
}
