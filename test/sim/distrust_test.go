package sim_test

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/test/sim"
)

const certletCASecret = "certlet-ca-" + certletIssuer

func TestCertificateLeftUnderADistrustedRootIsNotReady(t *testing.T) {
	w := issuedUnderCA(t, requestPath)
	old := w.chain(leaf).Root()
	answerRequests := w.Hold(requestLoop)
	w.swapCA(3650*day, newKey)
	w.Run(time.Hour)
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionTrue {
		t.Errorf("while its root is trusted it is %+v", ready)
	}

	// This is how the Secret of a CA that is a Certificate records a distrusted root.
	w.editSecret(handKept, func(s *corev1.Secret) {
		s.Annotations = map[string]string{certletv1.RootsAnnotation: distrustedInFormat1(old)}
	})
	w.Run(time.Hour)
	if w.verify(w.chain(leaf), w.bundle(leaf), dnsName(leaf)) == nil {
		t.Fatal("its target still accepts it")
	}
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionFalse || ready.Reason != "Distrusted" {
		t.Errorf("its target rejects it, and it is %+v", ready)
	}

	answerRequests()
	w.Run(0)
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionTrue {
		t.Errorf("once it is reissued it is %+v", ready)
	}
}

func TestDistrustDuringARenewalStillChangesTheKey(t *testing.T) {
	w := issuedSelfSigned(t)
	old := w.chain(leaf).Leaf()
	w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.PrivateKey.RotationPolicy = cmapi.RotationPolicyNever })
	w.renew(leaf)
	w.Run(0)
	if !bytes.Equal(pendingRoot(w).RawSubjectPublicKeyInfo, old.RawSubjectPublicKeyInfo) {
		t.Fatal("a plain renewal did not keep the key")
	}

	w.editCertificate(leaf, func(crt *cmapi.Certificate) {
		crt.Annotations = map[string]string{certletv1.DistrustAnnotation: pki.Fingerprint(old)}
	})
	w.Run(0)
	successor := pendingRoot(w)
	if bytes.Equal(successor.RawSubjectPublicKeyInfo, old.RawSubjectPublicKeyInfo) {
		t.Error("the distrusted certificate's successor has its key")
	}
	w.Run(time.Minute)
	if !w.chain(leaf).Leaf().Equal(successor) {
		t.Error("the successor does not last until it is trusted")
	}
}

func TestDistrustArrivesWhereTheWayToTheCAIsBroken(t *testing.T) {
	for name, breakIt := range map[string]func(*world){
		"the Issuer is deleted":      func(w *world) { w.Delete(&cmapi.Issuer{ObjectMeta: named(root)}) },
		"the Certificate is deleted": func(w *world) { w.Delete(w.certificate(leaf)) },
		"the Certificate has moved to another issuer": func(w *world) {
			w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = "self-signed" })
		},
		"the target follows another Certificate": func(w *world) {
			w.addLeaf("other", cmmeta.IssuerReference{Name: "self-signed"}, "other")
			w.annotate(w.target(leaf), cmapi.WantInjectAnnotation, namespace+"/other")
		},
		"the Secret refuses every write": func(w *world) {
			w.writesMayFail = true
			w.Refuse(w.secret(leaf))
		},
		"the root's own issuer is deleted": func(w *world) { w.Delete(&cmapi.Issuer{ObjectMeta: named("self-signed")}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := underRootCA(t)
			old := w.chain(leaf).Root()
			breakIt(w)
			w.Run(time.Hour)
			w.askToDistrust(w.certificate(root), old)
			w.Run(longestDistrust)

			if bundle := w.bundle(leaf); len(bundle) == 0 || bundle.Contains(old) {
				t.Errorf("the target holds %d roots, and the distrusted one: %t", len(bundle), bundle.Contains(old))
			}
			if !w.writesMayFail && w.caCrt(leaf).Contains(old) {
				t.Error("ca.crt holds the distrusted root")
			}
			if w.certificate(leaf).UID == "" {
				return
			}
			under := pki.SignedBy(w.chain(leaf).Leaf(), old)
			if ready := w.condition(leaf, cmapi.CertificateConditionReady); under != (ready.Reason == "Distrusted") {
				t.Errorf("under the distrusted root: %t, and it is %+v", under, ready)
			}
		})
	}
}

func TestOnlyARootsOwnCADistrustsItForOthers(t *testing.T) {
	w := underRootCA(t)
	live := w.chain(leaf).Root()

	// An intermediate leaves the root, and drops it from its own bundles.
	w.addCA(intermediate, cmmeta.IssuerReference{Name: root}, 200*day)
	w.Run(time.Hour)
	w.editCertificate(intermediate, func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = "self-signed" })
	w.askToDistrust(w.certificate(intermediate), live)
	// A tenant in another namespace writes an announcement.
	w.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "tenant", Name: "ca", Annotations: map[string]string{
		certletv1.AnnouncementAnnotation: rotation.Distrusts{Distrusted: rotation.DistrustedRoots{}.With(live)}.Annotation(),
	}}})
	w.Run(time.Hour)

	if !tlssecret.HistoryOf(w.secret(intermediate)).Distrusted.Has(live) {
		t.Error("the former intermediate has not distrusted the root")
	}
	if err := w.verify(w.chain(leaf), w.bundle(leaf), dnsName(leaf)); err != nil || !w.chain(leaf).Root().Equal(live) {
		t.Errorf("another leaf has lost the root: %v", err)
	}
}

func TestLeavingACAInItsTrustStepDistrustsNoRootOfIt(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	next := w.swapCA(3650*day, newKey)
	w.Run(time.Second)
	ref := w.addSelfSignedIssuer()
	w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.IssuerRef = ref })
	w.Run(time.Hour)
	if !w.bundle(leaf).Contains(next) {
		t.Error("the target has lost the CA's next root")
	}
}

func TestDistrustedRootIsNotTakenBack(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	old, backup := w.chain(leaf).Root(), w.secret(handKept).Data
	w.swapCA(3650*day, newKey)
	w.askToDistrust(w.certificate(leaf), old)
	w.Run(time.Hour)
	w.annotate(w.certificate(leaf), certletv1.DistrustAnnotation, "")
	w.editSecret(handKept, func(s *corev1.Secret) { s.Data = backup })
	w.Run(time.Hour)
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); w.bundle(leaf).Contains(old) || w.chain(leaf).Root().Equal(old) || ready.Reason != "Distrusted" {
		t.Errorf("the root is back, or nothing says why not: %+v", ready)
	}
}

func TestOrphanedRootIsShownAndCanBeDistrusted(t *testing.T) {
	for _, issuerLost := range []bool{false, true} {
		w := underCertletIssuer(t)
		backup := w.secret(certletCASecret).Data
		w.Delete(w.secret(certletCASecret))
		w.Run(time.Hour)
		orphan := w.chain(leaf).Root()
		w.editSecret(certletCASecret, func(s *corev1.Secret) { s.Data = backup })
		if issuerLost {
			w.Restore()
		}
		w.Run(time.Hour)

		status := w.certletIssuer().Status
		want := certletv1.RootStatus{Fingerprint: pki.Fingerprint(orphan), State: certletv1.RootOrphaned}
		if len(status.Roots) != 2 || status.Roots[1].Fingerprint != want.Fingerprint || status.Roots[1].State != want.State || w.parse(status.CABundle).Contains(orphan) {
			t.Fatalf("issuer lost: %t; the status has %+v, want %+v last and not in caBundle", issuerLost, status.Roots, want)
		}
		signing := w.chain(leaf).Root()
		w.askToDistrust(w.certletIssuer(), orphan)
		w.Run(longestDistrust)
		if roots := w.bundle(leaf).With(w.caCrt(leaf)...); !roots.Equal(pki.Certificates{signing}) || len(w.certletIssuer().Status.Roots) != 1 {
			t.Errorf("issuer lost: %t; the leaf's readers hold %d roots", issuerLost, len(roots))
		}
	}
}

func TestRootOfADeletedSecretCanBeDistrusted(t *testing.T) {
	for owner, w := range map[string]*world{root: underRootCA(t), leaf: issuedSelfSigned(t)} {
		old := w.chain(leaf).Root()
		w.Delete(w.secret(owner))
		w.Run(time.Hour)
		w.askToDistrust(w.certificate(owner), old)
		w.Run(longestDistrust)
		if w.bundle(leaf).With(w.caCrt(leaf)...).Contains(old) || w.warning(rotation.ReasonDistrustNotApplied) != "" {
			t.Errorf("%s: the root is still trusted. %s", owner, w.warning(rotation.ReasonDistrustNotApplied))
		}
	}
}

func TestDistrustThatCannotBeCarriedOutIsReported(t *testing.T) {
	unknown := strings.Repeat("ab", 32)
	for _, value := range []string{"yesterday", "abcdef", unknown} {
		for _, onIssuer := range []bool{true, false} {
			w := underCertletIssuer(t)
			if onIssuer {
				w.annotate(w.certletIssuer(), certletv1.DistrustAnnotation, value)
			} else {
				w.annotate(w.certificate(leaf), certletv1.DistrustAnnotation, value)
			}
			if w.Run(time.Minute); !strings.Contains(w.warning(rotation.ReasonDistrustNotApplied), value) {
				t.Errorf("%q on the issuer (%t) gives %+v", value, onIssuer, w.Events)
			}
		}
	}

	w := underCertletIssuer(t)
	w.askToDistrust(w.certificate(leaf), w.chain(leaf).Root())
	if w.Run(time.Hour); !strings.Contains(w.warning(rotation.ReasonDistrustNotApplied), "still signs") || w.verify(w.chain(leaf), w.bundle(leaf), dnsName(leaf)) != nil {
		t.Errorf("a leaf that names its issuer's root gives %+v", w.Events)
	}
}

func TestSearchForAnUnknownRootSlowsDown(t *testing.T) {
	w := issuedSelfSigned(t)
	passes := 0
	w.OnPass = func(pass sim.Pass) {
		if w.checkPass(pass); pass.Loop == certificateLoop {
			passes++
		}
	}
	w.annotate(w.certificate(leaf), certletv1.DistrustAnnotation, "0123456789ab")
	// The Warning is repeated every 45 minutes, which takes a pass.
	if w.Run(day); passes > 2*24 || w.warning("DistrustNotApplied") == "" {
		t.Errorf("a day has %d passes, and the Warning %q", passes, w.warning("DistrustNotApplied"))
	}
}

func TestDeferredRequestWaitsThroughAnUnrelatedFault(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	old := w.chain(leaf).Root()
	w.askToDistrust(w.certificate(leaf), old)
	w.Run(time.Hour)
	w.Delete(&cmapi.Issuer{ObjectMeta: named(handKept)})
	w.Crash()
	if w.Run(time.Hour); w.verify(w.chain(leaf), w.bundle(leaf), dnsName(leaf)) != nil {
		t.Error("the leaf has lost the only root that its issuer has")
	}
	w.swapCA(3650*day, newKey)
	w.addCAIssuer(handKept)
	if w.Run(longestDistrust); w.bundle(leaf).Contains(old) {
		t.Error("the root is still trusted once the issuer has another")
	}
}

func TestDistrustThatLeavesTheKeyTrustedIsReported(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	old := w.chain(leaf).Root()
	renewed := w.swapCA(3650*day, sameKey)
	w.Run(time.Hour)
	w.askToDistrust(w.certificate(leaf), old)
	if w.Run(time.Hour); !strings.Contains(w.warning(rotation.ReasonDistrustNotApplied), pki.ShortFingerprint(renewed)+" has the same key") {
		t.Errorf("the Events are %+v", w.Events)
	}
}

func TestLeafThatWorksUnderATwinOfItsDistrustedRootWaitsForTrust(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	renewed := w.swapCA(3650*day, sameKey)
	w.annotate(w.certificate(leaf), certletv1.FollowCAAnnotation, "false")
	w.Run(time.Hour)
	old := w.chain(leaf)

	// The distrusted root cannot leave an immutable ca.crt, so it stays the Secret's own.
	mend := jams[immutableSecret](w, leaf)
	next := w.swapCA(3650*day, newKey)
	w.askToDistrust(w.certificate(leaf), renewed)
	w.Run(longestDistrust)
	if bundle := w.bundle(leaf); bundle.Contains(renewed) || bundle.Contains(next) || w.verify(old, bundle, dnsName(leaf)) != nil {
		t.Fatal("the target must hold only the twin, and accept the certificate by it")
	}

	w.OnWrite = func(sim.Change) {
		if err := w.verify(w.chain(leaf), w.bundle(leaf), dnsName(leaf)); err != nil {
			t.Fatalf("the target rejects the certificate in the Secret: %v", err)
		}
	}
	mend()
	w.Run(longestRotation)
	if !w.chain(leaf).Root().Equal(next) {
		t.Error("the certificate was not reissued under the new root")
	}
}

func TestStuckLeafThatWorksUnderATwinOfItsDistrustedRootStaysReady(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	twin, renewed := w.chain(leaf).Root(), w.swapCA(3650*day, sameKey)
	w.Run(time.Hour)
	jams["missing password"](w, leaf)
	w.swapCA(3650*day, newKey)
	w.askToDistrust(w.certificate(leaf), renewed)
	w.Run(longestDistrust)
	if only := (pki.Certificates{twin}); !w.caCrt(leaf).Equal(only) || !w.bundle(leaf).Equal(only) {
		t.Fatal("ca.crt and the target must hold only the twin")
	}
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionTrue || w.warning(rotation.ReasonDistrustNotApplied) == "" {
		t.Errorf("it must be Ready, with a Warning that the key stays trusted; it is %+v", ready)
	}
}

// A frozen process finds the deadline of Retire gone, with all the time that it can be moved by.
func TestLeafThatAClockJumpLeavesUnderADistrustedRootIsReissuedAtOnce(t *testing.T) {
	w := newWorld(t, requestPath)
	w.addLeaf(leaf, w.addCA(root, w.addSelfSignedIssuer(), 500*day), root)
	w.Run(time.Hour)
	old := w.chain(root).Root()
	w.askToDistrust(w.certificate(root), old)
	w.Run(time.Minute)
	if w.chain(root).Root().Equal(old) || !w.chain(leaf).Root().Equal(old) {
		t.Fatal("the CA must have left its root, and the leaf must still be in Trust")
	}

	w.Jump(day)
	w.Run(0)
	if w.bundle(leaf).Contains(old) {
		t.Error("the target holds the root past the deadline")
	}
	if err := w.verify(w.chain(leaf), w.bundle(leaf), dnsName(leaf)); err != nil {
		t.Errorf("the target rejects the certificate in the Secret: %v", err)
	}
}

func TestRootCAAnnouncesWhateverHasBecomeOfItsSecret(t *testing.T) {
	for name, before := range map[string]func(*world, *x509.Certificate){
		"deleted": func(w *world, _ *x509.Certificate) { w.Delete(w.secret(root)) },
		"its key is damaged": func(w *world, _ *x509.Certificate) {
			w.editSecret(root, func(s *corev1.Secret) { s.Data[corev1.TLSPrivateKeyKey] = []byte("damaged") })
		},
		"its CA has another name": func(w *world, _ *x509.Certificate) {
			w.editCertificate(root, func(crt *cmapi.Certificate) { crt.Spec.CommonName = "renamed" })
			w.Run(time.Hour)
		},
		"it has the distrust in format 1": func(w *world, old *x509.Certificate) {
			w.renew(root)
			w.Run(time.Hour)
			w.editSecret(root, func(s *corev1.Secret) { s.Annotations[certletv1.RootsAnnotation] = distrustedInFormat1(old) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, directPath)
			w.addLeaf(leaf, w.addCA(intermediate, w.addCA(root, w.addSelfSignedIssuer(), 500*day), 200*day), leaf)
			w.Run(time.Hour)
			old := w.chain(leaf).Root()
			w.Delete(w.certificate(intermediate)) // nothing but the announcement leads to the leaf now
			before(w, old)
			w.askToDistrust(w.certificate(root), old)
			w.Run(longestDistrust)
			if ready := w.condition(leaf, cmapi.CertificateConditionReady); w.bundle(leaf).With(w.caCrt(leaf)...).Contains(old) || ready.Reason != "Distrusted" {
				t.Errorf("the root is still trusted, or the leaf is %+v", ready)
			}
		})
	}
}

func distrustedInFormat1(root *x509.Certificate) string {
	return fmt.Sprintf(`{"distrusted":[{"fingerprint":%q,"until":%q}]}`, pki.Fingerprint(root), root.NotAfter.Format(time.RFC3339))
}

func TestRootHistoryOfAnotherFieldManagerIsRemoved(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	w.editSecret(leaf, func(s *corev1.Secret) {
		s.Annotations[certletv1.RootsAnnotation] = distrustedInFormat1(w.chain(leaf).Root())
	})
	w.Run(time.Hour)
	if history, found := w.secret(leaf).Annotations[certletv1.RootsAnnotation]; found || w.verify(w.chain(leaf), w.bundle(leaf), dnsName(leaf)) != nil {
		t.Errorf("the Secret has the root history %q, and its target %d roots", history, len(w.bundle(leaf)))
	}
}

func TestTruststoreThatCannotBeEncodedAgainIsRemovedWithAWarning(t *testing.T) {
	w := underRootCA(t)
	w.editCertificate(leaf, func(crt *cmapi.Certificate) {
		crt.Spec.Keystores = &cmapi.CertificateKeystores{PKCS12: &cmapi.PKCS12Keystore{Create: true, Password: new("secret")}}
	})
	w.Run(time.Hour)
	w.Delete(w.certificate(leaf))
	w.askToDistrust(w.certificate(root), w.chain(root).Root())
	if w.Run(longestDistrust); w.secret(leaf).Data[cmapi.PKCS12TruststoreKey] != nil || !strings.Contains(w.warning("TruststoreRemoved"), cmapi.PKCS12TruststoreKey) {
		t.Errorf("the truststore is left, or the Events are %+v", w.Events)
	}
}

func TestLookalikeRootsCrowdOutNoOther(t *testing.T) {
	w := underCertletIssuer(t)
	first := w.chain(leaf).Root()
	key, err := cmpki.GenerateECPrivateKey(cmpki.ECCurve256)
	w.must(err)
	lookalike := func(padding int) *x509.Certificate {
		chain, err := pki.SelfSign(&x509.Certificate{
			Subject: pkix.Name{CommonName: first.Subject.CommonName}, PublicKey: key.Public(), NotBefore: first.NotBefore, NotAfter: first.NotAfter,
			IsCA: true, BasicConstraintsValid: true, KeyUsage: first.KeyUsage, OCSPServer: []string{strings.Repeat("x", padding)},
		}, key)
		w.must(err)
		return chain.Leaf()
	}
	planted := pki.Certificates{lookalike(130 << 10)}
	for range 30 {
		planted = append(planted, lookalike(1))
	}
	w.annotate(w.certletIssuer(), certletv1.RotateAnnotation, pki.Fingerprint(first))
	w.Run(time.Hour)
	target := w.target(leaf)
	w.Edit(target, func() { target.Webhooks[0].ClientConfig.CABundle = w.bundle(leaf).With(planted...).PEM() })
	w.Run(0)
	w.Crash()
	w.Run(time.Hour)
	if status := w.certletIssuer().Status; !w.parse(status.CABundle).Contains(first) || len(status.Roots) != 2+16 {
		t.Errorf("the issuer lists %d roots, and has kept its first: %t", len(status.Roots), w.parse(status.CABundle).Contains(first))
	}

	last := planted[len(planted)-1]
	w.askToDistrust(w.certletIssuer(), last)
	if w.Run(longestDistrust); w.bundle(leaf).Contains(last) {
		t.Error("a root past those that are listed cannot be distrusted")
	}
}

func TestDistrustIsNotPaced(t *testing.T) {
	for _, distrust := range []bool{true, false} {
		w := newWorld(t, directPath)
		ref := w.addCA(intermediate, w.addCA(root, w.addSelfSignedIssuer(), 500*day), 200*day)
		for i := range 10 {
			w.addLeaf(fmt.Sprint(leaf, i), ref, root)
		}
		w.Run(time.Hour)
		if distrust {
			w.askToDistrust(w.certificate(root), w.chain(root).Root())
		} else {
			w.renew(root)
		}
		instants := map[time.Time]bool{}
		w.OnWrite = func(write sim.Change) {
			if after, ok := write.After.(*corev1.Secret); ok && strings.HasPrefix(after.Name, leaf) && !bytes.Equal(after.Data[corev1.TLSCertKey], write.Before.(*corev1.Secret).Data[corev1.TLSCertKey]) {
				instants[w.Now()] = true
			}
		}
		if w.Run(time.Hour); len(instants) != map[bool]int{true: 1, false: 10}[distrust] {
			t.Errorf("distrust: %t; the leaves were reissued at %d instants", distrust, len(instants))
		}
	}
}

func TestDistrustOutlivesTheObjectThatAskedForIt(t *testing.T) {
	for name, start := range map[string]func() (*world, client.Object){
		"Certificate": func() (*world, client.Object) {
			w := underRootCA(t)
			return w, w.certificate(root)
		},
		"issuer": func() (*world, client.Object) {
			w := underCertletIssuer(t)
			return w, w.certletIssuer()
		},
		"cluster issuer": func() (*world, client.Object) {
			w, issuer := newWorld(t, directPath), &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: "company"}}
			w.Create(issuer)
			w.addLeaf(leaf, cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind, Name: issuer.Name}, leaf)
			w.Run(time.Hour)
			return w, issuer
		},
	} {
		for _, deletedAfter := range []time.Duration{0, trustSettle + time.Minute} {
			w, owner := start()
			old := w.chain(leaf).Root()
			w.askToDistrust(owner, old)
			w.Run(deletedAfter)
			w.Delete(owner)
			w.Delete(w.secret(certletTie))
			w.Crash()
			if w.Run(longestDistrust); w.bundle(leaf).With(w.caCrt(leaf)...).Contains(old) {
				t.Errorf("the root is still trusted after its %s was deleted at %s", name, deletedAfter)
			}
		}
	}
}
