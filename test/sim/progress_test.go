package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/test/sim"
)

const stuckSecret = "Secret/" + namespace + "/" + leaf

func (w *world) issuerProgress() progress.Status {
	return progress.OfConditions(w.certletIssuer().Status.Conditions)
}

func (w *world) askToRotate() {
	issuer := w.certletIssuer()
	w.annotate(issuer, certletv1.RotateAnnotation, issuer.Status.Roots[0].Fingerprint)
}

// countWrites counts the writes of each object of type T from now on, by name.
func countWrites[T interface{ GetName() string }](w *world) map[string]int {
	counts := map[string]int{}
	w.OnWrite = func(write sim.Change) {
		if obj, ok := write.After.(T); ok {
			counts[obj.GetName()]++
		}
	}
	return counts
}

func TestIssuerShowsWhenAStepThatOnlyWaitsWillEnd(t *testing.T) {
	w := underCertletIssuer(t)
	w.askToRotate()
	w.Run(time.Minute)
	shown := w.issuerProgress().Waiting
	if shown == nil || shown.Step != rotation.Trust || shown.Stuck || shown.For.Count() > 0 {
		t.Fatalf("got %+v", shown)
	}
	signs := func() bool { return strings.HasPrefix(w.certletIssuer().Status.Roots[0].Fingerprint, shown.Root) }
	if w.Run(shown.Deadline.Sub(w.Now()) - time.Second); signs() {
		t.Fatal("Trust has ended before the time that it showed")
	}
	if w.Run(time.Second); !signs() {
		t.Errorf("after that time the issuer shows %+v", w.certletIssuer().Status.Conditions)
	}
}

func TestIssuerShowsAStuckLeafAndRemembersLeavingItBehind(t *testing.T) {
	w := underCertletIssuer(t)
	mend := jams["typo in issuerRef"](w, leaf)
	w.Run(time.Minute)
	w.askToRotate()
	writes := countWrites[*certletv1.CertletIssuer](w)
	w.Run(time.Minute)
	if shown := w.issuerProgress().Waiting; shown == nil || !shown.Stuck || !slices.Equal(shown.For.Names, []string{stuckSecret}) {
		t.Fatalf("got %+v", shown)
	}
	w.Run(24 * time.Hour)
	w.Crash()
	w.Run(time.Hour)
	shown := w.issuerProgress()
	if shown.Waiting != nil || shown.Missed == nil || shown.Missed.Step != rotation.Switch || !slices.Equal(shown.Missed.LeftBehind.Names, []string{stuckSecret}) {
		t.Fatalf("got %+v", w.certletIssuer().Status.Conditions)
	}
	// Each of the two steps is written when it begins and when it is stuck, and then the end.
	if got := writes[certletIssuer]; got > 6 {
		t.Errorf("the issuer was written %d times", got)
	}

	mend()
	w.Run(time.Hour)
	w.askToRotate()
	if w.Run(time.Hour); w.issuerProgress() != (progress.Status{}) {
		t.Errorf("after a rotation with no straggler the issuer shows %+v", w.certletIssuer().Status.Conditions)
	}
}

// `certlet rotate --wait` would take a Switch that is no longer shown for one that has ended well.
func TestSwitchStaysShownThroughARestart(t *testing.T) {
	w := underCertletIssuer(t)
	jams["typo in issuerRef"](w, leaf)
	w.askToRotate()
	w.Run(2*trustSettle + time.Minute)
	w.Crash()
	if w.Run(time.Second); w.issuerProgress().Waiting == nil || w.issuerProgress().Waiting.Step != rotation.Switch {
		t.Errorf("got %+v", w.certletIssuer().Status.Conditions)
	}
}

func TestStepStaysShownWhileTheCASecretCannotBeWritten(t *testing.T) {
	w := underCertletIssuer(t)
	w.askToRotate()
	w.Run(time.Minute)
	w.writesMayFail = true
	w.Refuse(&corev1.Secret{ObjectMeta: named("certlet-ca-" + certletIssuer)})
	if w.Run(10 * time.Minute); w.issuerProgress().Waiting == nil || !w.issuerProgress().Waiting.Overdue(w.Now()) {
		t.Errorf("got %+v, want a Trust step that is overdue", w.certletIssuer().Status.Conditions)
	}
}

func TestLeavesOfOneCAAreWrittenAFewTimesEach(t *testing.T) {
	w := underRootCA(t)
	for i := range 30 {
		name := fmt.Sprint("peer-", i)
		w.addLeaf(name, w.certificate(leaf).Spec.IssuerRef, name)
	}
	w.Run(time.Hour)
	writes := countWrites[*cmapi.Certificate](w)
	w.renew(root)
	w.Run(24 * time.Hour)
	// Trust when it begins and once nobody lags, the wait for a turn, and the issuance.
	for name, got := range writes {
		if name != root && (got < 2 || got > 4) {
			t.Errorf("%s was written %d times", name, got)
		}
	}
	if len(writes) != 32 {
		t.Errorf("only %d Certificates were written", len(writes))
	}
}
