package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/test/harness"
)

var servingArgs = []string{"--trust-settle=3s", "--leader-elect=false", "--cluster-domain=" + servingDomain, "--openshift-annotations"}

// servingPause is between continuous calls, each of which is several handshakes.
const servingPause = 100 * time.Millisecond

type servingCase func(*testing.T, *harness.Cluster)

func (c servingCase) on(cluster *harness.Cluster) func(*testing.T) {
	return func(t *testing.T) { c(t, cluster) }
}

func sideBySide(t *testing.T, cluster *harness.Cluster, cases map[string]servingCase) {
	t.Run("all", func(t *testing.T) {
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, cluster)
			})
		}
	})
}

// The cluster is this test's own: a broken APIService disturbs everybody's
// discovery, and the last steps stop certlet.
func TestServing(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{RunArgs: servingArgs})
	awaitGuard(t, cluster, true)
	sideBySide(t, cluster, map[string]servingCase{
		"groups":           servingSeveralGroups,
		"reinstall":        servingReinstall,
		"gitops":           servingGitOps,
		"genCA":            servingLeavesGenCA(true),
		"genCA as Helm 3":  servingLeavesGenCA(false),
		"genCA kept":       servingAdoptsFromGenCA,
		"spellings":        servingSpellings,
		"issuers":          servingIssuers,
		"foreign Secret":   servingSparesForeignSecrets,
		"foreign writer":   servingSparesForeignCertificates,
		"bad entries":      servingBadEntries,
		"mistakes":         servingSurvivesMistakes,
		"delete-secret":    servingDeleteSecret,
		"refused by quota": servingRefusedWrite,
	})
	for _, step := range []struct {
		name string
		run  servingCase
	}{
		{"leftovers", servingLeavesNothing},
		{"restore", servingRestore},
		{"no guard", servingLeavesGenCAUnguarded},
		{"certlet again", servingOutlivesCertlet},
	} {
		t.Run(step.name, step.run.on(cluster))
	}
}

// Here cert-manager writes the Secrets, and its cainjector runs too.
func TestPluginServing(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	cluster.InstallCertManager(t)
	cluster.Install(t)
	cluster.RestartControllers(t)
	cluster.Certlet = cluster.RunCertlet(t, servingArgs...)
	awaitGuard(t, cluster, true)
	sideBySide(t, cluster, map[string]servingCase{
		"groups":         servingSeveralGroups,
		"reinstall":      servingReinstall,
		"genCA kept":     servingAdoptsFromGenCA,
		"foreign Secret": servingSparesForeignSecrets,
		"delete-secret":  servingDeleteSecret,
	})
	t.Run("restore", servingCase(servingRestore).on(cluster))
}

func servingSeveralGroups(t *testing.T, cluster *harness.Cluster) {
	o := newChartOperator(t, cluster, 0)
	onlyOne := []string{"Certificate/" + operatorSecret, "Secret/" + operatorSecret}
	o.helm(t, "install")
	o.waitWorks(t)
	first := o.waitSecret(t, "one")
	o.waitMade(t, onlyOne...)
	others := harness.KeepCalling(t, servingPause, func() error { return o.call("alpha", "beta") })

	// The annotation moves from the targets to the Services on the way.
	o.helm(t, "upgrade", "--set=tls=services,groups.gamma=two")
	o.waitSecret(t, "one", "two")
	o.waitWorks(t)
	o.waitMade(t, onlyOne...)

	o.helm(t, "upgrade", "--set=tls=services")
	if last := o.waitSecret(t, "one"); last.UID != first.UID {
		t.Error("the Secret was deleted on the way")
	}
	o.waitWorks(t)
	others.WantNoFailures(t)

	o.uninstall(t)
	o.waitMade(t)
}

// certlet is stopped, so it is the garbage collector that cleans up.
func servingLeavesNothing(t *testing.T, cluster *harness.Cluster) {
	byHelm, byKubectl := newChartOperator(t, cluster, 0), newChartOperator(t, cluster, 0)
	byHelm.helm(t, "install")
	manifests := cluster.WriteFile(t, "operator.yaml", []byte(byKubectl.helm(t, "template", "--set=tls=services,groups.gamma=two")))
	cluster.Kubectl(t, "apply", "-f", manifests).Must(t)
	byHelm.waitSecret(t, "one")
	byKubectl.waitSecret(t, "one", "two")

	cluster.Certlet.Stop(t)
	defer cluster.Certlet.Start(t)
	byHelm.uninstall(t)
	cluster.Kubectl(t, "delete", "-f", manifests).Must(t)
	byHelm.waitMade(t)
	byKubectl.waitMade(t)
}

func servingReinstall(t *testing.T, cluster *harness.Cluster) {
	o := newChartOperator(t, cluster, 0)
	install := func(t *testing.T) *corev1.Secret {
		o.helm(t, "install")
		secret := o.waitSecret(t, "one")
		o.waitWorks(t)
		return secret
	}
	secret := install(t)
	// leave uninstalls, and puts the old Secret back with this data.
	leave := func(t *testing.T, data map[string][]byte) {
		o.uninstall(t)
		o.waitMade(t)
		left := &corev1.Secret{ObjectMeta: asRestored(secret.ObjectMeta), Type: secret.Type, Data: data}
		cluster.Create(t, left)
	}

	steps(t, step{"the Secret is gone", func(t *testing.T) {
		o.uninstall(t)
		o.waitMade(t) // though Helm has kept the annotated CRD
		secret = install(t)
	}}, step{"it is still there", func(t *testing.T) {
		leave(t, secret.Data)
		if !harness.Leaf(t, install(t)).Equal(harness.Leaf(t, secret)) {
			t.Error("a good certificate was reissued")
		}
	}}, step{"its CA no longer exists", func(t *testing.T) {
		lost := harness.NewCA(t, "lost", 24*time.Hour)
		data := lost.Issue(t, harness.Leaf(t, secret).DNSNames...).Data()
		data["ca.crt"] = lost.CertPEM
		leave(t, data)
		install(t)
		o.waitRenewed(t)
		o.waitWorks(t)
	}}, step{"it is still being collected", func(t *testing.T) {
		hold := func(finalizers ...string) {
			harness.Update(t, cluster, o.namespace, operatorSecret, func(s *corev1.Secret) { s.Finalizers = finalizers })
		}
		hold("example.com/slow")
		o.uninstall(t)
		going := harness.Await(t, cluster, o.namespace, operatorSecret, func(s *corev1.Secret) error {
			if s.DeletionTimestamp == nil {
				return errors.New("it is not being deleted")
			}
			return nil
		})
		o.helm(t, "install")
		o.waitWorks(t)
		hold()
		if o.waitSecret(t, "one").UID == going.UID {
			t.Error("the old Secret is still there")
		}
		o.waitWorks(t)
	}})
}

func servingGitOps(t *testing.T, cluster *harness.Cluster) {
	o := newChartOperator(t, cluster, 0)
	rendered := o.helm(t, "template")
	if rendered != o.helm(t, "template") || strings.Contains(rendered, "caBundle") {
		t.Errorf("the chart renders differently twice, or with a caBundle:\n%s", rendered)
	}
	manifests := cluster.WriteFile(t, "operator.yaml", []byte(rendered))
	cluster.Kubectl(t, "apply", "-f", manifests).Must(t)
	secret := o.waitSecret(t, "one")
	calls := harness.KeepCalling(t, servingPause, o.callAll)
	bundle, start := o.server.CABundle(t), time.Now()

	for _, sync := range [][]string{{"apply"}, {"apply", "--server-side", "--force-conflicts"}, {"replace"}, {"apply"}} {
		cluster.Kubectl(t, append(sync, "-f", manifests)...).Must(t)
	}
	calls.WantNoFailures(t)
	harness.Must(t, cluster.CertletWrites(t).Since(start).Where(func(w harness.Write) bool {
		return w.Resource != "events" && strings.Contains(w.Namespace+w.Name, o.namespace)
	}).AtMost(0))

	// Argo CD's Force=true deletes each object and creates it again.
	for _, obj := range harness.Decode(t, rendered) {
		cluster.Delete(t, obj)
		cluster.WaitGone(t, obj)
		cluster.Create(t, obj)
		if obj.GetKind() == "CustomResourceDefinition" {
			continue
		}
		// The garbage collector would take a Certificate whose owners had all gone.
		harness.Await(t, cluster, o.namespace, operatorSecret, func(certificate *cmapi.Certificate) error {
			if !kube.HasOwner(certificate.OwnerReferences, obj.GetUID()) {
				return fmt.Errorf("the new %s is not among its owners", obj.GetKind())
			}
			return nil
		})
	}
	o.waitWorks(t)
	wantSameVersion(t, cluster, secret)
	if !bytes.Equal(o.server.CABundle(t), bundle) {
		t.Error("the caBundle changed")
	}
	certificate := harness.Get[cmapi.Certificate](t, cluster, o.namespace, operatorSecret)
	if !maps.Equal(certificate.Labels, map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy}) {
		t.Errorf("the Certificate has the labels %v", certificate.Labels)
	}
}

// leaveGenCA installs the chart with its own CA, and wants no call to fail from
// there through migrate to a restart of the server.
func leaveGenCA(t *testing.T, cluster *harness.Cluster, lag time.Duration, migrate func(*chartOperator)) {
	o := newChartOperator(t, cluster, lag)
	o.helm(t, "install", "--set=tls=genCA")
	calls := harness.KeepCalling(t, servingPause/5, o.callAll)
	migrate(o)
	o.waitRenewed(t)
	secret := o.waitSecret(t, "one")
	calls.WaitCalls(t, 3)
	harness.Eventually(t, "the webhook to trust the new certificate", func() error {
		return harness.Verify(secret.Data[corev1.TLSCertKey], o.server.CABundle(t), "")
	})
	o.restart(t)
	calls.WantNoFailures(t)
}

// With the guard, one upgrade does it. Helm deletes its Secret and drops the bundles.
func servingLeavesGenCA(serverSide bool) servingCase {
	return func(t *testing.T, cluster *harness.Cluster) {
		leaveGenCA(t, cluster, harness.Never, func(o *chartOperator) {
			o.helm(t, "upgrade", "--reset-values", fmt.Sprint("--server-side=", serverSide))
		})
	}
}

// A Secret that stays is replaced trust first, so even a server that loads it at once is safe.
func servingAdoptsFromGenCA(t *testing.T, cluster *harness.Cluster) {
	leaveGenCA(t, cluster, 0, func(o *chartOperator) {
		cluster.Kubectl(t, "annotate", "secret", operatorSecret, "--namespace="+o.namespace, "helm.sh/resource-policy=keep").Must(t)
		o.helm(t, "upgrade", "--set=adopt=true")
		o.waitSecret(t, "one")
		// The calls could miss a gap of milliseconds; the audit log cannot.
		harness.Eventually(t, "the bundle to be written before the certificate", func() error {
			writes := cluster.Writes(t)
			injected := writes.By(harness.CertletUser).To("validatingwebhookconfigurations", "", o.server.ConfigurationName())
			stored := writes.To("secrets", o.namespace, operatorSecret)
			if theirs := stored.By(harness.CertManagerUser); len(theirs) > 0 {
				stored = theirs
			}
			if len(injected) == 0 || len(stored.Since(injected[0].Time)) == 0 {
				return fmt.Errorf("the writes are:\n%s%s", injected, stored)
			}
			return nil
		})
	})
}

// Without the guard, certlet must own the bundles before Helm drops them.
func servingLeavesGenCAUnguarded(t *testing.T, cluster *harness.Cluster) {
	cluster.Delete(t, cluster.MutatingPolicyBinding("certlet-ca-bundle-guard"))
	awaitGuard(t, cluster, false)
	leaveGenCA(t, cluster, harness.Never, func(o *chartOperator) {
		cluster.Kubectl(t, "annotate", "validatingwebhookconfigurations,customresourcedefinitions,apiservices", "--selector=app.kubernetes.io/instance="+o.namespace,
			certletv1.ServingSecretAnnotation+"="+operatorSecret, certletv1.AdoptAnnotation+"=true").Must(t)
		o.waitSecret(t, "one")
		o.helm(t, "upgrade", "--set=adopt=true", "--server-side=true")
	})

	// The upgrade alone loses the old CA, and calls fail until the server restarts.
	o := newChartOperator(t, cluster, harness.Never)
	o.helm(t, "install", "--set=tls=genCA")
	harness.Eventually(t, "an admission call", o.server.Call)
	o.helm(t, "upgrade", "--reset-values")
	o.waitSecret(t, "one")
	harness.Eventually(t, "a call to fail", func() error {
		if err := o.server.Call(); err == nil || !strings.Contains(err.Error(), "unknown authority") {
			return errors.Join(errors.New("it does not fail for the CA"), err)
		}
		return nil
	})
	o.restart(t)
}

func servingOutlivesCertlet(t *testing.T, cluster *harness.Cluster) {
	o := newChartOperator(t, cluster, harness.Never)
	o.helm(t, "install")
	before := o.waitSecret(t, "one")
	calls := harness.KeepCalling(t, 3*servingPause, o.callAll)
	reinstall := func(args ...string) {
		cluster.Certlet.Stop(t)
		cluster.CLI(t, append([]string{"uninstall", "--yes"}, args...)...).Must(t)
		cluster.Install(t)
		cluster.Certlet.Start(t)
		// Once a new annotation is served, the old ones have been looked at.
		probe := annotatedService(cluster.Namespace(t), "probe", servingSecret("probe"))
		cluster.Create(t, probe)
		waitServingSecret(t, cluster, probe.Namespace, "probe", "probe")
	}

	reinstall()
	wantSameVersion(t, cluster, before)

	reinstall("--purge")
	if after := o.waitSecret(t, "one"); bytes.Equal(after.Data["ca.crt"], before.Data["ca.crt"]) {
		t.Error("the CA outlived the purge")
	}
	calls.WaitCalls(t, 3)
	o.restart(t)
	calls.WantNoFailures(t)
}
