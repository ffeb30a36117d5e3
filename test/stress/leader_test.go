//go:build stress

package stress

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// shortLease leaves a leader on a busy machine time to renew.
const shortLease = 7 * time.Second

var shortLeaseArgs = []string{
	"--leader-election-lease-duration=" + shortLease.String(), "--leader-election-renew-deadline=6s", "--leader-election-retry-period=1s",
}

// election is a cluster whose first replica leads, and has issued the Certificate "first".
type election struct {
	*harness.Cluster
	t         *testing.T
	namespace string
}

func startElection(t *testing.T) *election {
	c := harness.Start(t, harness.Options{NoControllers: true, RunArgs: shortLeaseArgs})
	e := &election{c, t, c.Namespace(t)}
	e.Apply(t, e.namespace, `{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}`)
	e.addCertificate("first")
	e.wantIssued("first")
	return e
}

func (e *election) addCertificate(name string) {
	e.Apply(e.t, e.namespace, fmt.Sprintf(`{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: %[1]s},
  spec: {secretName: %[1]s, dnsNames: [%[1]s.example.com], privateKey: {algorithm: ECDSA}, issuerRef: {name: self}}}`, name))
}

func (e *election) wantIssued(name string) {
	e.t.Helper()
	secret := e.WaitReady(e.t, e.namespace, name)
	_, err := harness.Handshake(secret, secret.Data["ca.crt"], name+".example.com")
	harness.Must(e.t, err)
}

// addApprovedRequest makes work for issuer-lib's controller, and for no other.
func (e *election) addApprovedRequest(name string) {
	e.Create(e.t, requestToDefaultIssuer(e.t, e.namespace, name))
	e.DecideRequest(e.t, e.namespace, name, cmapi.CertificateRequestConditionApproved)
}

func (e *election) lease() *coordinationv1.Lease {
	return harness.Get[coordinationv1.Lease](e.t, e.Cluster, "certlet", "certlet")
}

func (e *election) holder() string { return ptr.Deref(e.lease().Spec.HolderIdentity, "") }

func (e *election) awaitHolderOtherThan(old string) (holder string) {
	e.t.Helper()
	harness.Eventually(e.t, "a new holder of the Lease", func() error {
		if holder = e.holder(); holder == old || holder == "" {
			return fmt.Errorf("the holder is %q", holder)
		}
		return nil
	})
	return holder
}

// pauseLeader stops the first replica just after a renewal, so not in the middle of one.
func (e *election) pauseLeader() {
	before := e.lease().ResourceVersion
	harness.Await(e.t, e.Cluster, "certlet", "certlet", func(lease *coordinationv1.Lease) error {
		if lease.ResourceVersion == before {
			return errors.New("it has not been renewed")
		}
		return nil
	})
	e.Certlet.Process.Signal(syscall.SIGSTOP)
}

// blockLease has a webhook with no server refuse every write of certlet's Lease.
func (e *election) blockLease() (unblock func()) {
	webhook := e.Apply(e.t, "", `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: leases}
webhooks:
  - name: leases.example.com
    clientConfig: {service: {namespace: default, name: absent}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: certlet}}
    rules: [{operations: [CREATE, UPDATE], apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases]}]
    sideEffects: None
    admissionReviewVersions: [v1]`)[0]
	harness.Eventually(e.t, "the Lease to be blocked", func() error {
		if err := e.Client.Update(e.t.Context(), e.lease(), client.DryRunAll); err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
			return errors.Join(errors.New("the webhook was not called"), err)
		}
		return nil
	})
	return func() { e.Delete(e.t, webhook) }
}

func (e *election) awaitLog(text string) {
	e.t.Helper()
	e.Certlet.Process.Await(e.t, "a log line", func() error {
		if !strings.Contains(e.Certlet.Log(), text) {
			return fmt.Errorf("none says %q", text)
		}
		return nil
	})
}

// writesSince leaves out the CRDs, which a standby applies too.
func (e *election) writesSince(instant time.Time) harness.Writes {
	return e.CertletWrites(e.t).Since(instant).Where(func(w harness.Write) bool { return w.Resource != "customresourcedefinitions" })
}

func TestDeposedLeaderWritesNothing(t *testing.T) {
	t.Parallel()
	e := startElection(t)
	successor := e.RunCertlet(t, shortLeaseArgs...)
	e.pauseLeader()
	e.awaitHolderOtherThan(e.holder())
	// With the successor dead and its Lease far from running out, any write is the deposed leader's.
	successor.Kill()
	taken := harness.Update(t, e.Cluster, "certlet", "certlet", func(lease *coordinationv1.Lease) { lease.Spec.LeaseDurationSeconds = new(int32(3600)) })
	e.addCertificate("late")
	e.addApprovedRequest("late")

	resumed := time.Now()
	e.Certlet.Process.Signal(syscall.SIGCONT)
	e.awaitLog("lost the leader's Lease")
	harness.Must(t, e.writesSince(resumed).AtMost(0))
	if e.lease().ResourceVersion != taken.ResourceVersion {
		t.Error("the deposed leader wrote its successor's Lease")
	}

	e.Delete(t, taken)
	e.wantIssued("late")
}

func TestWritesWaitForALateRenewal(t *testing.T) {
	t.Parallel()
	e := startElection(t)
	e.pauseLeader()
	holder, paused := e.holder(), time.Now()
	unblock := e.blockLease()
	e.addCertificate("late")
	e.addApprovedRequest("late")
	time.Sleep(time.Until(paused.Add(shortLease))) // only time makes the last renewal too old

	resumed := time.Now()
	e.Certlet.Process.Signal(syscall.SIGCONT)
	harness.Consistently(t, 1500*time.Millisecond, "a leader in doubt writes nothing", func() error { return e.writesSince(resumed).AtMost(0) })
	unblock()
	e.wantIssued("late")
	harness.Await(t, e.Cluster, e.namespace, "late", func(request *cmapi.CertificateRequest) error {
		if len(request.Status.Certificate) == 0 {
			return fmt.Errorf("it is not signed: %+v", request.Status.Conditions)
		}
		return nil
	})

	if e.holder() != holder {
		t.Error("the leader did not go on")
	}
	for line := range strings.Lines(e.Certlet.Log()) {
		// issuer-lib logs each race that it loses, as to the request's approval.
		if strings.Contains(line, "Reconciler error") && !strings.Contains(line, "the object has been modified") {
			t.Errorf("a pass failed: %s", line)
		}
	}
	harness.Must(t, e.writesSince(resumed).To("certificates", e.namespace, "late").AtMost(1)) // Ready, with no WriteFailed before it
}

func TestRunOnceAndTheLeader(t *testing.T) {
	t.Parallel()
	e := startElection(t)
	onceArgs := slices.Concat([]string{"run", "--once"}, shortLeaseArgs)

	// It refuses to run beside a live leader.
	began := time.Now()
	if result := e.CLI(t, onceArgs...); result.Code != 1 || !strings.Contains(result.Stderr, "certlet: certlet is running") || !strings.Contains(result.Stderr, e.holder()) {
		t.Fatalf("want a refusal that names the leader: %s", result)
	}
	harness.Must(t, e.Writes(t).By("admin").Since(began).AtMost(0))

	// It takes the Lease that a killed leader left.
	e.Certlet.Kill()
	killed := e.holder()
	e.addCertificate("rescued")
	once := harness.StartProcess(t, e.Command(harness.Binary(t), append(onceArgs, "--kubeconfig="+e.Kubeconfig)...), filepath.Join(e.Dir, "once.log"))
	standIn := e.awaitHolderOtherThan(killed)

	// A replica that starts meanwhile waits for it.
	began = time.Now()
	e.Certlet.Launch(t)
	harness.Consistently(t, shortLease+3*time.Second, "the replica is a standby", func() error {
		// Each edit is a pass, which keeps the run from coming to rest.
		harness.Update(t, e.Cluster, e.namespace, "first", func(c *cmapi.Certificate) { c.Annotations = map[string]string{"edit": rand.Text()} })
		if holder := e.holder(); holder != standIn {
			return fmt.Errorf("the holder is %q", holder)
		}
		return e.writesSince(began).AtMost(0)
	})
	e.wantIssued("rescued")
	if code := once.Wait(t); code != 0 {
		t.Fatalf("it exited with code %d:\n%s", code, once.Log())
	}
	if e.holder() == standIn {
		t.Error("it has not given the Lease up")
	}
	e.awaitHolderOtherThan(standIn)
}

func TestRunOnceWithNoLeaseToHold(t *testing.T) {
	t.Parallel()
	e := startElection(t)
	e.Certlet.Kill()
	e.blockLease()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: e.namespace, Name: "first"}}

	e.Delete(t, secret)
	e.CLI(t, "run", "--once").Must(t)
	e.wantIssued("first")

	// The default issuer has nowhere to keep its CA, so the exit code is not the point here.
	e.Delete(t, secret)
	if result := e.CLI(t, "run", "--once", "--controller-namespace=absent"); !e.Exists(t, secret) {
		t.Fatalf("with no namespace of its own it repaired nothing: %s", result)
	}
	e.wantIssued("first")
}
