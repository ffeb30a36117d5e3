package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"

	"github.com/certlet/certlet/test/faults"
	"github.com/certlet/certlet/test/harness"
)

// wantWorkloadRights checks all that --restarts grants in a namespace, or in every one.
func wantWorkloadRights(t *testing.T, cluster *harness.Cluster, namespace string, want bool) {
	t.Helper()
	reads := []string{"get", "list", "watch", "patch"}
	for _, grant := range []struct {
		group, resource string
		verbs           []string
	}{
		{"apps", "deployments", reads}, {"apps", "statefulsets", reads}, {"apps", "daemonsets", reads}, {"", "pods", reads[:2]},
	} {
		for _, verb := range []string{"get", "list", "watch", "patch", "update", "create", "delete"} {
			action := authorizationv1.ResourceAttributes{Namespace: namespace, Group: grant.group, Resource: grant.resource, Verb: verb}
			wantAccess(t, cluster, harness.CertletUser, want && slices.Contains(grant.verbs, verb), action)
		}
	}
}

// wantWriteOrder waits until the audit log has a write to each of two resources named for restarts, and checks their order.
func wantWriteOrder(t *testing.T, cluster *harness.Cluster, since time.Time, first, second string) {
	t.Helper()
	harness.Eventually(t, "the writes to "+first+" and "+second, func() error {
		writes := cluster.Writes(t).Since(since).Where(func(w harness.Write) bool {
			return strings.HasPrefix(w.Name, "certlet-restarts") && (w.Resource == first || w.Resource == second)
		})
		if len(writes) < 2 || writes[0].Resource != first || writes[len(writes)-1].Resource != second {
			return fmt.Errorf("got:\n%s", writes)
		}
		return nil
	})
}

func servesPodCertificates(t *testing.T, cluster *harness.Cluster) bool {
	t.Helper()
	server, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerVersion()
	harness.Must(t, err)
	return version.MustParseGeneric(server.GitVersion).Minor() >= 37
}

// The steps share a cluster, and each builds on the one before.
func TestRestartRights(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	run := func(t *testing.T, args ...string) harness.Result {
		return cluster.CLI(t, append([]string{"install", "--wait=false", "--mode=plugin"}, args...)...)
	}
	installed := func(t *testing.T) string {
		return cluster.Kubectl(t, "get", "--all-namespaces", "-o=name",
			"roles,rolebindings,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings").Must(t)
	}
	podCertificates := servesPodCertificates(t, cluster)
	wantRequestRights := func(t *testing.T, namespace string, want bool) {
		wantAccess(t, cluster, harness.CertletUser, want, authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: "update", Group: "certificates.k8s.io", Resource: "podcertificaterequests", Subresource: "status",
		})
	}
	const policies, grants = "validatingadmissionpolicybindings", "clusterrolebindings"
	var bench *workloadBench

	steps(t, step{"there are none unless they are asked for", func(t *testing.T) {
		wantOutput(t, run(t, "--", "--restarts"), 1, "give it before --")
		wantOutput(t, run(t, "--restarts", "--", "--concurrent-restarts=0"), 1, "at least 1")
		printed := manifestsOf(harness.Decode(t, run(t, "--restarts", "--dry-run").Must(t)))
		if printed["ValidatingAdmissionPolicy /certlet-restarts"] == nil || printed["ClusterRole /certlet-restarts-namespaced"] == nil {
			t.Error("the dry run lacks the policy or the role")
		}
		run(t).Must(t)
		wantWorkloadRights(t, cluster, "default", false)
		wantEqual(t, "whether anything for restarts is installed", strings.Contains(installed(t), "certlet-restarts"), false)
	}}, step{"those for pod certificates follow the release", func(t *testing.T) {
		wantEqual(t, "whether anything for pod certificates is installed", strings.Contains(installed(t), "certlet-pod-certificates"), podCertificates)
		wantRequestRights(t, "", podCertificates)
		noted := func() bool {
			return strings.Contains(strings.Join(faults.Diagnose(t, cluster).Notes, " "), "pod certificates")
		}
		wantEqual(t, "whether doctor misses the rights", noted(), false)
		cluster.Kubectl(t, "delete", "clusterrole", "certlet-pod-certificates-cluster", "--ignore-not-found").Must(t)
		wantEqual(t, "whether doctor misses the rights once they are gone", noted(), podCertificates)
	}}, step{"the policy is in force before the rights are granted", func(t *testing.T) {
		bench = newWorkloadBench(t, cluster, "certlet")
		start := time.Now()
		result := run(t, "--restarts")
		wantOutput(t, result, 0, "permissions for restarts: 2 created")
		if err := bench.changeImage(t); err == nil || strings.Contains(result.Stderr, "could not confirm") {
			t.Errorf("just after the install a change of image gave %v: %s", err, result)
		}
		wantWriteOrder(t, cluster, start, policies, grants)
		wantWorkloadRights(t, cluster, "", true)
	}},
		step{"the annotation can be set", func(t *testing.T) { bench.wantStampsAllowed(t) }},
		step{"nothing else can be changed", func(t *testing.T) { bench.wantChanges(t, refusedFor) }},
		step{"without the binding all of that is let through", func(t *testing.T) {
			cluster.Kubectl(t, "delete", policies, "certlet-restarts").Must(t)
			harness.Eventually(t, "the policy to lapse", func() error { return bench.changeImage(t) })
			bench.wantChanges(t, func(err error, _ string) error { return err })
		}}, step{"an upgrade keeps them, and they follow --namespaces", func(t *testing.T) {
			run(t, "--namespaces=default", "--", "--concurrent-restarts=2").Must(t)
			wantEqual(t, "the arguments", installedArgs(t, cluster), "run --mode=plugin --namespaces=certlet,default --restarts --concurrent-restarts=2")
			wantWorkloadRights(t, cluster, "default", true)
			wantWorkloadRights(t, cluster, "kube-system", false)
			wantRequestRights(t, "default", podCertificates)
			wantRequestRights(t, "kube-system", false)
			harness.Must(t, refusedFor(bench.changeImage(t), "spec.template.spec.containers"))
		}}, step{"--restarts=false takes the rights away, and then the policy", func(t *testing.T) {
			start := time.Now()
			run(t, "--restarts=false", "--").Must(t)
			wantEqual(t, "the arguments", installedArgs(t, cluster), "run --mode=plugin --namespaces=certlet,default")
			wantWriteOrder(t, cluster, start, "rolebindings", policies)
			wantWorkloadRights(t, cluster, "default", false)
			wantEqual(t, "whether anything for restarts is left", strings.Contains(installed(t), "certlet-restarts"), false)
		}}, step{"an installer who may not impersonate is warned", func(t *testing.T) {
			cluster.Kubectl(t, "create", "clusterrole", "installer", "--verb=get,list,create,patch,delete,bind,escalate", "--resource=*.*").Must(t)
			cluster.Kubectl(t, "create", "clusterrolebinding", "installer", "--clusterrole=installer", "--serviceaccount=default:installer").Must(t)
			cluster.Kubectl(t, "create", "serviceaccount", "installer").Must(t)
			kubeconfig := cluster.WriteKubeconfig(t, cluster.ServiceAccountConfig(t, "default", "installer"))
			wantOutput(t, run(t, "--restarts", "--kubeconfig="+kubeconfig), 0, "could not confirm", "permissions for restarts")
		}}, step{"an uninstall leaves none", func(t *testing.T) {
			cluster.Kubectl(t, "delete", "role,rolebinding", "delete-certlet").Must(t) // the bench's
			cluster.CLI(t, "uninstall", "--yes").Must(t)
			if left := installed(t); strings.Contains(left, "certlet") {
				t.Errorf("left behind:\n%s", left)
			}
		}}, step{"the chart's policy binds the account of its own namespace", func(t *testing.T) {
			cluster.Helm(t, "install", "tls", harness.Checkout.Chart(), "--namespace=pki", "--create-namespace", "--take-ownership", "--force-conflicts",
				"--set=mode=plugin,restarts.enabled=true").Must(t)
			bench = newWorkloadBench(t, cluster, "pki")
			harness.Eventually(t, "the policy to take effect", func() error { return refusedFor(bench.changeImage(t), "spec.template.spec.containers") })
			bench.wantStampsAllowed(t)
			wantEqual(t, "whether anything for pod certificates is installed", strings.Contains(installed(t), "certlet-pod-certificates"), podCertificates)
		}}, step{"Helm too takes the rights away before the policy", func(t *testing.T) {
			start := time.Now()
			cluster.Helm(t, "upgrade", "tls", harness.Checkout.Chart(), "--namespace=pki", "--reuse-values", "--set=restarts.enabled=false").Must(t)
			wantWriteOrder(t, cluster, start, grants, policies)
		}})
}

func TestNoRestartRightsWhereThePolicyIsNotEnforced(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true, APIServerArgs: []string{"--disable-admission-plugins=ValidatingAdmissionPolicy"}})
	cluster.Install(t, "--mode=plugin") // so that the short timeout is not spent on a CRD
	wantOutput(t, cluster.CLI(t, "install", "--mode=plugin", "--restarts", "--timeout=1s"), 1, "the API server does not enforce it")
	wantWorkloadRights(t, cluster, "default", false)
}
