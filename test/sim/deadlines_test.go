package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/harness"
	"github.com/certlet/certlet/test/sim"
)

// wantNoRejection fails the test at any write after which the leaf's target rejects it.
func (w *world) wantNoRejection() {
	w.OnWrite = func(write sim.Change) {
		if err := w.verify(w.chain(leaf), w.bundle(leaf), dnsName(leaf)); err != nil {
			w.t.Fatalf("at %s, after a write of %s, the target rejects the leaf: %v", w.Now(), write.Key, err)
		}
	}
}

func TestDeadlineWaitsForCertletsOwnBacklog(t *testing.T) {
	for _, busy := range []string{injectLoop, certificateLoop} {
		w := underCertletIssuer(t)
		old := w.chain(leaf).Root()
		w.wantNoRejection()
		w.askToDistrust(w.certletIssuer(), old)
		release := w.Hold(busy)
		w.Run(30 * time.Minute)
		release()
		if w.Run(30 * time.Minute); w.bundle(leaf).Contains(old) || w.warning("RotationDeadline") != "" {
			t.Errorf("behind a busy %s: the root is still trusted, or %q", busy, w.warning("RotationDeadline"))
		}
	}
}

func TestNoSwitchToARootThatCannotBeInjected(t *testing.T) {
	for name, test := range map[string]struct {
		start  func(sim.T) *world
		rotate func(*world)
	}{
		"self-signed": {issuedSelfSigned, func(w *world) { w.renew(leaf) }},
		"ca":          {underRootCA, func(w *world) { w.renew(root) }},
		"certlet": {underCertletIssuer, func(w *world) {
			w.annotate(w.certletIssuer(), certletv1.RotateAnnotation, pki.ShortFingerprint(w.chain(leaf).Root()))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := test.start(t)
			old := w.chain(leaf).Root()
			w.writesMayFail = true
			allow := w.Refuse(w.target(leaf))
			w.wantNoRejection()
			test.rotate(w)
			w.Run(3 * time.Hour)
			if held := w.warning("RotationHeld"); !strings.Contains(held, "ValidatingWebhookConfiguration/"+leaf) || w.condition(leaf, cmapi.CertificateConditionReady).Reason != "Ready" {
				t.Errorf("the Warning is %q, and the Certificate %+v", held, w.certificate(leaf).Status.Conditions)
			}
			allow()
			if w.Run(2 * time.Minute); w.chain(leaf).Root().Equal(old) {
				t.Error("it does not switch once the target takes the root")
			}
		})
	}
}

func TestRefusingTargetIsPassedOverInADistrustOrNearTheEnd(t *testing.T) {
	for name, test := range map[string]struct {
		ask    func(*world)
		within time.Duration
	}{
		"distrust": {func(w *world) { w.askToDistrust(w.certificate(leaf), w.chain(leaf).Root()) }, trustSettle + time.Minute},
		"renewal":  {func(*world) {}, 110 * time.Minute},
	} {
		w := issuedSelfSigned(t)
		w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.Duration = &metav1.Duration{Duration: 2 * time.Hour} })
		w.Run(time.Minute)
		old := w.chain(leaf).Root()
		w.writesMayFail = true
		w.Refuse(w.target(leaf))
		test.ask(w)
		if w.Run(test.within); w.chain(leaf).Root().Equal(old) || w.warning("RotationDeadline") == "" {
			t.Errorf("%s: it has not gone on with a Warning: %+v", name, w.Events)
		}
	}
}

func TestRefusingTargetHoldsUpNoOtherNamespace(t *testing.T) {
	w := newWorld(t, directPath)
	sick := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "sick", Name: "ca", Annotations: map[string]string{certletv1.InjectAnnotation: "true"}}}
	w.Create(sick)
	w.addLeaf(leaf, issuerref.Default, leaf)
	w.Run(time.Hour)
	old := w.chain(leaf).Root()
	w.writesMayFail = true
	w.Refuse(sick)
	w.wantNoRejection()
	w.annotate(&certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: issuerref.Default.Name}}, certletv1.RotateAnnotation, pki.Fingerprint(old))
	if w.Run(2*trustSettle + time.Minute); w.chain(leaf).Root().Equal(old) {
		t.Error("the leaf is still under the old root")
	}
}

func TestDeposedLeaderDoesNotSwitchToAWithdrawnRoot(t *testing.T) {
	w := issuedSelfSigned(t)
	w.wantNoRejection()
	w.renew(leaf)
	w.Run(time.Second)
	withdrawn := pendingRoot(w)
	w.Pause()
	w.Jump(15 * time.Second)
	if w.Run(time.Second); w.bundle(leaf).Contains(withdrawn) {
		t.Fatal("the successor has not withdrawn the root")
	}
	for range 3 {
		w.CatchUpDeposed("Secret", cmapi.CertificateKind)
		w.StepDeposed()
	}
	if w.chain(leaf).Root().Equal(withdrawn) || pendingRoot(w).Equal(withdrawn) {
		t.Error("the deposed leader has brought the root back")
	}
}

func TestBundlesStayWithinTheirObject(t *testing.T) {
	w := issuedSelfSigned(t)
	target := w.target(leaf)
	w.Edit(target, func() {
		for i := range 200 {
			webhook := target.Webhooks[0]
			webhook.Name = fmt.Sprintf("w%d.example.com", i)
			target.Webhooks = append(target.Webhooks, webhook)
		}
	})
	w.Run(0)
	w.wantNoRejection()
	for range 8 {
		served := w.chain(leaf)
		w.renew(leaf)
		if w.Run(time.Minute); w.chain(leaf).Leaf().Equal(served.Leaf()) || !w.bundle(leaf).Contains(served.Root()) {
			t.Fatal("it was not renewed, or the target has lost the certificate that servers still hold")
		}
	}
	target = w.target(leaf)
	if size := len(target.Webhooks) * len(target.Webhooks[0].ClientConfig.CABundle); size > 512<<10 || w.warning("TooManyRoots") == "" {
		t.Errorf("the bundles take %d bytes, and the Warning is %q", size, w.warning("TooManyRoots"))
	}
	w.OnWrite = func(write sim.Change) { t.Errorf("at rest, a restart writes %s", write.Key) }
	w.Crash()
	w.Run(time.Hour)
}

// addMountedReader adds a ConfigMap that follows the leaf, and lets an hour pass.
func (w *world) addMountedReader() {
	w.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "roots", Annotations: map[string]string{certletv1.InjectAnnotation: leaf}}})
	w.Run(time.Hour)
}

func TestConfigMapThatFollowsACertificateGetsOneSettleTime(t *testing.T) {
	for name, test := range map[string]struct {
		start  func(sim.T) *world
		rotate func(*world)
	}{
		"self-signed": {issuedSelfSigned, func(w *world) { w.renew(leaf) }},
		"another issuer": {underRootCA, func(w *world) {
			issuer := w.addCertletIssuer()
			w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.IssuerRef = issuer })
		}},
		"ca":      {underRootCA, func(w *world) { w.renew(root) }},
		"certlet": {underCertletIssuer, func(w *world) { w.askToDistrust(w.certletIssuer(), w.chain(leaf).Root()) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := test.start(t)
			w.addMountedReader()
			old := w.chain(leaf).Root()
			test.rotate(w)
			if w.Run(trustSettle - time.Second); !w.chain(leaf).Root().Equal(old) {
				t.Error("the new root is in use before pods have loaded the ConfigMap")
			}
			if w.Run(10 * time.Second); w.chain(leaf).Root().Equal(old) {
				t.Error("the old root is still in use")
			}
		})
	}
}

// The test takes cert-manager's part, which stores an answer as soon as there is one.
func TestAnswerFromAnotherIssuerIsWithheldForTheSettleTime(t *testing.T) {
	w := underRootCA(t)
	issuer := w.addCertletIssuer()
	w.addMountedReader()
	w.Hold(certificateLoop)
	w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.IssuerRef = issuer })
	request, _ := harness.NewRequest(t, namespace, leaf, issuer)
	request.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w.certificate(leaf), cmapi.SchemeGroupVersion.WithKind(cmapi.CertificateKind))}
	w.Create(request)

	answeredAfter := func(wait time.Duration) bool {
		w.Run(wait)
		w.Read(request)
		return len(request.Status.Certificate) > 0
	}
	if answeredAfter(trustSettle - time.Second) {
		t.Error("the request is answered before pods have loaded the ConfigMap")
	}
	if !answeredAfter(10 * time.Second) {
		t.Errorf("the request has no answer: %+v", request.Status.Conditions)
	}
}
