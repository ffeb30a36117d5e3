package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// expectLog returns a wait for a line with every part, logged after this call.
func (f *fleet) expectLog(t *testing.T, parts ...string) (await func()) {
	seen := len(f.Certlet.Log())
	return func() {
		t.Helper()
		f.Certlet.Process.Await(t, fmt.Sprintf("a log line with %q", parts), func() error {
			for line := range strings.Lines(f.Certlet.Log()[seen:]) {
				if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
					return nil
				}
			}
			return errors.New("there is none")
		})
	}
}

func (f *fleet) exhaustQuota(t *testing.T) {
	team := newFleet(t, f.Cluster, 0)
	quota := f.LeaveNoRoom(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: team.namespace, Name: "sample"}})
	f.Create(t, harness.NewCertificate(team.namespace, "late"))
	awaitUnready(t, f.Cluster, team.namespace, "late", `cannot write Secret "late"`, "exceeded quota")
	f.Delete(t, quota)
	f.WaitReady(t, team.namespace, "late")
}

// limit leaves a ClusterRole of certlet only these verbs on a resource, and waits until probe is refused.
func (f *fleet) limit(t *testing.T, roleName, resource string, verbs []string, probe func(client.Client) error) (restore func()) {
	var rules []rbacv1.PolicyRule
	harness.Update(t, f.Cluster, "", roleName, func(role *rbacv1.ClusterRole) {
		rules = role.DeepCopy().Rules
		role.Rules[slices.IndexFunc(rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, resource) })].Verbs = verbs
	})
	restore = func() {
		harness.Update(t, f.Cluster, "", roleName, func(role *rbacv1.ClusterRole) { role.Rules = rules })
	}
	t.Cleanup(restore)
	asCertlet := f.As(t, harness.CertletUser)
	harness.Eventually(t, "the right to be gone", func() error {
		if err := probe(asCertlet); !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("it is not"), err)
		}
		return nil
	})
	return restore
}

// A renewal that cannot be stored leaves the old certificate, and is not forgotten.
func (f *fleet) withdrawWriting(t *testing.T) {
	team := newFleet(t, f.Cluster, 1)
	old := f.WaitReady(t, team.namespace, "service-0")
	restore := f.limit(t, "certlet-namespaced", "secrets", []string{"get", "list", "watch"}, func(c client.Client) error {
		return c.Update(t.Context(), old.DeepCopy(), client.DryRunAll)
	})

	awaitLogged := f.expectLog(t, "service-0", "forbidden")
	f.CLI(t, "renew", "-n", team.namespace, "service-0").Must(t)
	f.Create(t, harness.NewCertificate(team.namespace, "late"))
	awaitUnready(t, f.Cluster, team.namespace, "late", `cannot write Secret "late"`, "forbidden")
	awaitLogged()
	wantSameVersion(t, f.Cluster, old)

	restore()
	awaitNewCertificate(t, f.Cluster, old)
	team.awaitSettled(t)
}

func (f *fleet) withdrawInjecting(t *testing.T) {
	team := newFleet(t, f.Cluster, 1)
	webhook := f.StartWebhook(t, harness.WebhookOptions{Namespace: team.namespace, Service: "service-0", Secret: "service-0"})
	restore := f.limit(t, "certlet-cluster", "validatingwebhookconfigurations", []string{"get", "list", "watch"}, func(c client.Client) error {
		return c.Patch(t.Context(), webhook.Configuration(nil), client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll)
	})
	webhook.Register(t, map[string]string{cmapi.WantInjectAnnotation: team.namespace + "/service-0"})
	f.WaitEvent(t, "ValidatingWebhookConfiguration", "", webhook.ConfigurationName(), "Warning InjectionFailed", "forbidden")

	restore()
	harness.Eventually(t, "the webhook to answer", webhook.Call)
}

// Secrets that a starting certlet cannot list must not pass for missing ones.
func (f *fleet) withdrawReading(t *testing.T) {
	team := newFleet(t, f.Cluster, 0)
	f.Certlet.Stop(t)
	restore := f.limit(t, "certlet-namespaced", "secrets", []string{"create", "update", "patch", "delete"}, func(c client.Client) error {
		return c.List(t.Context(), &corev1.SecretList{}, client.Limit(1))
	})
	f.Create(t, harness.NewCertificate(team.namespace, "late"))
	awaitLogged := f.expectLog(t, "secrets is forbidden")
	f.Certlet.Launch(t)
	awaitLogged()

	restore()
	f.WaitReady(t, team.namespace, "late")
	f.awaitSweep(t)
}

// interrupt takes the API server away amid issuances, until outage returns. They
// must all end, each with one certificate, and the process must not.
func (f *fleet) interrupt(t *testing.T, outage func()) {
	team := newFleet(t, f.Cluster, blockers)
	f.StopAPIServer()
	outage()
	f.StartAPIServer(t)

	team.awaitSettled(t)
	for _, crt := range team.certificates(t) {
		wantEqual(t, "the revision of "+crt.Name, crt.Status.Revision, new(1))
	}
	harness.Eventually(t, "new webhooks to answer", deployWebhooks(t, f.Cluster))
	if f.Certlet.Process.Exited() {
		t.Error("certlet has exited")
	}
}

func (f *fleet) restartAPIServer(t *testing.T) {
	f.interrupt(t, f.expectLog(t, "connection refused"))
}

func (f *fleet) outlastLease(t *testing.T) {
	awaitLost := f.expectLog(t, "lost the leader's Lease")
	f.interrupt(t, func() {
		began := time.Now()
		awaitLost()
		if harness.Soak() {
			awaitInstant(t, began.Add(time.Minute))
		}
		harness.Must(t, f.Certlet.Probe("/healthz"))
	})
}
