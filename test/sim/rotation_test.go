package sim_test

import (
	"bytes"
	"crypto/x509"
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
)

func TestLeavesWaitForTheSettleAndNoLonger(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	certPEM, old := w.secret(leaf).Data["tls.crt"], w.chain(leaf).Root()
	next := w.swapCA(3650*day, newKey)

	w.Run(trustSettle - time.Millisecond)
	if !bytes.Equal(w.secret(leaf).Data["tls.crt"], certPEM) || !w.caCrt(leaf).Equal(pki.Certificates{old, next}) {
		t.Fatal("during Trust the leaf must stay, with its own root first and the new one second")
	}
	if w.condition(leaf, certletv1.ConditionRotating).Reason != "Trust" || w.condition(leaf, cmapi.CertificateConditionReady).Reason != "Ready" {
		t.Errorf("during Trust the status is %+v", w.certificate(leaf).Status.Conditions)
	}
	w.Run(time.Second) // the settle began at the first look after the target had the root
	if !w.caCrt(leaf).Equal(pki.Certificates{next, old}) || !w.chain(leaf).Root().Equal(next) {
		t.Fatal("after the Switch the leaf must be under the new root, which comes first")
	}
	if conditions := w.certificate(leaf).Status.Conditions; len(conditions) != 1 {
		t.Errorf("at rest the status is %+v", conditions)
	}
}

func TestCrashLoopDoesNotUseUpAnExpiringCA(t *testing.T) {
	w := newWorld(t, directPath)
	w.swapCA(35*time.Second, newKey)
	w.addLeaf(leaf, w.addCAIssuer(handKept), leaf)
	w.Run(0)
	w.swapCA(day, newKey)
	for range 7 {
		w.Crash()
		w.Run(3 * time.Second)
	}
	if got := w.issuances(); len(got) != 2 {
		t.Errorf("with 14s left the leaf must have moved to the new root, once; the issuances are %q", got)
	}
}

func TestCARenewedWithItsKeyCostsNoIssuance(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	next := w.swapCA(7300*day, sameKey)
	w.Run(0)
	if roots := w.caCrt(leaf); len(w.issuances()) != 1 || !roots[0].Equal(next) || len(roots) != 2 {
		t.Errorf("the issuances are %q, and ca.crt has %d roots", w.issuances(), len(roots))
	}
}

func TestForeignRootInCACrtIsRemoved(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	want, foreign := w.secret(leaf).Data["ca.crt"], pki.PEM(newWorld(t, directPath).swapCA(3650*day, newKey))
	for _, planted := range [][]byte{foreign, slices.Concat(want, foreign), []byte("junk")} {
		w.editSecret(leaf, func(s *corev1.Secret) { s.Data["ca.crt"] = planted })
		w.Run(0)
		if !bytes.Equal(w.secret(leaf).Data["ca.crt"], want) || len(w.issuances()) != 1 {
			t.Error("ca.crt was not put right, or the leaf was reissued")
		}
	}
}

func TestPendingRootIsWithdrawnAfterACrash(t *testing.T) {
	w := issuedSelfSigned(t)
	w.renew(leaf)
	w.Run(0)
	lost := pendingRoot(w)
	w.Crash()
	w.Run(time.Minute)
	if bundle := w.bundle(leaf); bundle.Contains(lost) || len(bundle) != 2 || len(w.issuances()) != 2 {
		t.Errorf("the issuances are %q, and the target has %d roots", w.issuances(), len(bundle))
	}
}

// pendingRoot is the one root that the target of a self-signed leaf holds beside the leaf.
func pendingRoot(w *world) *x509.Certificate {
	w.t.Helper()
	others := w.bundle(leaf).Without(w.chain(leaf).Root().Equal)
	if len(others) != 1 {
		w.t.Fatalf("%d pending roots have reached the target, want 1", len(others))
	}
	return others[0]
}
