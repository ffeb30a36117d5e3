package sim_test

import (
	"fmt"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/test/sim"
)

func TestLeavesThatWaitForAStuckPeerAreWokenByItsProgress(t *testing.T) {
	w := underRootCA(t)
	for i := range 10 {
		name := fmt.Sprint("peer-", i)
		w.addLeaf(name, w.certificate(leaf).Spec.IssuerRef, name)
	}
	w.Run(time.Hour)
	w.writesMayFail = true
	allow := w.Refuse(w.secret(leaf))
	w.renew(root)
	w.Run(time.Minute)
	waitsFor := func() rotation.Stragglers { return progress.OfCertificate(w.certificate("peer-0")).Waiting.For }
	if waitsFor().Count() != 1 {
		t.Fatalf("a peer waits for %q, want the stuck Secret alone", waitsFor())
	}

	passes := 0
	w.OnPass = func(pass sim.Pass) {
		if w.checkPass(pass); pass.Loop == certificateLoop && pass.Key.Name != leaf {
			passes++
		}
	}
	if w.Run(time.Minute); passes > 0 {
		t.Errorf("the peers made %d passes while nothing changed", passes)
	}

	allow()
	w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Labels = map[string]string{"retry": "now"} })
	if w.Run(0); waitsFor().Count() > 0 {
		t.Errorf("with no time passed since the Secret took the root, a peer still waits for %q", waitsFor())
	}
}

func TestNothingIsCountedForALeafThatNoStepWaitsFor(t *testing.T) {
	w := underCertletIssuer(t)
	w.annotate(w.certificate(leaf), certletv1.FollowCAAnnotation, "false")
	w.annotate(w.certletIssuer(), certletv1.RotateAnnotation, pki.ShortFingerprint(w.chain(leaf).Root()))
	w.Run(time.Hour)
	if w.issuerProgress().Missed == nil {
		t.Fatal("the Switch has not left the leaf behind")
	}
	w.Crash()
	w.Run(time.Second)
	passes := map[string]int{}
	w.OnPass = func(pass sim.Pass) { passes[pass.Loop]++ }
	if w.Run(5 * time.Minute); passes["survey"] > passes["authority"] {
		t.Errorf("the passes at rest are %v, want a count only after another controller's pass", passes)
	}
}

// A pass for a Secret that has the name of a deleted one shows that a loop has held on to its read of that.
func TestNoReadOutlastsTheObjectsItWasFor(t *testing.T) {
	w := underCertletIssuer(t)
	w.askToDistrust(w.certletIssuer(), w.chain(leaf).Root())
	w.Delete(w.certificate(leaf))
	w.Run(longestDistrust)
	w.Delete(w.certletIssuer())
	w.Delete(w.target(leaf))
	w.Run(time.Hour)
	secrets := []string{leaf, certletCASecret, certletTie}
	for _, name := range secrets {
		w.Delete(w.secret(name))
	}
	w.Run(time.Hour)

	w.OnPass = func(pass sim.Pass) {
		if pass.Loop == "authority" || pass.Loop == certificateLoop {
			t.Errorf("%s still waits for %s", pass.Loop, pass.Key)
		}
	}
	for _, name := range secrets {
		w.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: map[string]string{cmapi.PartOfCertManagerControllerLabelKey: "true"},
		}})
	}
	w.Run(time.Hour)
}
