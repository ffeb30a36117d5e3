package sim_test

import (
	"maps"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// longestDistrust is more than any takes, however much is stuck.
const longestDistrust = 45 * time.Minute

// jam keeps a Certificate from being reissued until mend is called.
type jam func(w *world, name string) (mend func())

const immutableSecret = "immutable Secret"

var jams = map[string]jam{
	"typo in issuerRef": editSpec(func(spec *cmapi.CertificateSpec) { spec.IssuerRef.Name = "typo" }),
	"invalid spec":      editSpec(func(spec *cmapi.CertificateSpec) { spec.PrivateKey.Size = 7 }),
	"missing password": editSpec(func(spec *cmapi.CertificateSpec) {
		spec.Keystores = &cmapi.CertificateKeystores{JKS: &cmapi.JKSKeystore{
			Create: true, PasswordSecretRef: cmmeta.SecretKeySelector{Key: "password", LocalObjectReference: cmmeta.LocalObjectReference{Name: "absent"}},
		}}
	}),
	immutableSecret: func(w *world, name string) func() {
		w.writesMayFail = true
		w.editSecret(name, func(s *corev1.Secret) { s.Immutable = new(true) })
		return func() {
			w.editSecret(name, func(s *corev1.Secret) { s.Immutable = nil }) // as if it were replaced by a copy
			w.writesMayFail = false
		}
	},
}

func editSpec(edit func(*cmapi.CertificateSpec)) jam {
	return func(w *world, name string) func() {
		before := w.certificate(name).Spec
		w.editCertificate(name, func(crt *cmapi.Certificate) { edit(&crt.Spec) })
		return func() { w.editCertificate(name, func(crt *cmapi.Certificate) { crt.Spec = before }) }
	}
}

// distrustWhileStuck jams a leaf or a CA above it, and holds the promise on distrust in that state.
func (h *history) distrustWhileStuck(t *rapid.T) {
	h.Run(time.Hour)
	name := rapid.SampledFrom(h.certificates).Draw(t, "stuck")
	how := rapid.SampledFrom(slices.Sorted(maps.Keys(jams))).Draw(t, "by")
	if h.secret(name).Data == nil || h.nearAnEnd(2*longestDistrust) {
		t.Skip("there is no certificate that lasts")
	}
	mend := jams[how](h.world, name)
	h.stuck = true
	h.issuer.distrust(t, h)
	h.Run(longestDistrust)
	if how == immutableSecret {
		h.checkDistrusts(name)
	} else {
		h.checkDistrusts()
	}
	mend()
	h.addCause(name) // the edits may have cost a candidate
	h.Run(time.Hour)
	h.stuck = false
	h.checkAtRest()
}

// optOut sets or clears follow-ca: "false" on a leaf.
func (h *history) optOut(t *rapid.T) {
	follow := rapid.SampledFrom([]string{"true", "false"}).Draw(t, "follow-ca")
	h.editCertificate(anyLeaf.Draw(t, "leaf"), func(crt *cmapi.Certificate) {
		metav1.SetMetaDataAnnotation(&crt.ObjectMeta, certletv1.FollowCAAnnotation, follow)
	})
}

// recreateIssuer replaces the certlet issuer with a bare one, as a prune and sync does.
func (h *history) recreateIssuer(t *rapid.T) {
	issuer := &certletv1.CertletIssuer{ObjectMeta: named(certletIssuer)}
	if !h.Read(issuer) {
		t.Skip("there is no certlet issuer")
	}
	h.Run(0)
	h.Delete(issuer)
	h.addCertletIssuer()
}

// twoLeaders pauses the leader in the middle of a change, and later lets it go on beside
// its successor. Nothing fences it here, and its watches catch up one by one.
func (h *history) twoLeaders(t *rapid.T) {
	if h.nearAnEnd(time.Hour) {
		t.Skip("Trust would be cut short")
	}
	if h.issuer.change != nil {
		h.issuer.change(t, h)
	} else {
		h.askForRenewal(anyLeaf.Draw(t, "leaf"))
	}
	h.Run(rapid.SampledFrom([]time.Duration{0, time.Second, trustSettle - time.Second}).Draw(t, "paused after"))
	h.Pause()
	h.Jump(15 * time.Second) // the Lease runs out
	h.Run(rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute}).Draw(t, "paused for"))
	for range 3 {
		h.CatchUpDeposed(rapid.SampledFrom([]string{"Secret", cmapi.CertificateKind, cmapi.CertificateRequestKind}).Draw(t, "watch"), "Secret")
		for range rapid.IntRange(1, 6).Draw(t, "deposed passes") {
			h.StepDeposed()
		}
		h.Step()
	}
	h.EndDeposed()
}
