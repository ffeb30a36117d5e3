package sim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/sim"
)

const certletTie = "certlet-tie-" + certletIssuer

// deleteIssuer deletes the certlet issuer, and its tie as the garbage collector would.
func (w *world) deleteIssuer() {
	w.Delete(w.certletIssuer())
	w.Delete(w.secret(certletTie))
}

func TestCASecretGoesOnlyWithItsIssuer(t *testing.T) {
	orphan := func(w *world) {
		w.editSecret(certletTie, func(tie *corev1.Secret) { tie.OwnerReferences = nil })
		w.Delete(w.certletIssuer())
	}
	restore := func(w *world) {
		saved := w.secret(certletCASecret)
		w.deleteIssuer()
		w.Delete(saved)
		w.restoreSecret(saved)
	}
	// ownAsBefore leaves the CA Secret as an earlier release stored it.
	ownAsBefore := func(w *world) {
		w.Delete(w.secret(certletTie))
		w.editSecret(certletCASecret, func(ca *corev1.Secret) {
			ca.Annotations, ca.OwnerReferences = nil, []metav1.OwnerReference{kube.OwnerReference(w.certletIssuer())}
		})
	}
	for name, test := range map[string]struct {
		change func(*world)
		stays  bool
	}{
		"deleted":                     {(*world).deleteIssuer, false},
		"deleted while down":          {func(w *world) { w.deleteIssuer(); w.Crash() }, false},
		"collected late":              {func(w *world) { w.Delete(w.certletIssuer()); w.Run(time.Hour); w.deleteIssuer() }, false},
		"recreated while down":        {func(w *world) { w.deleteIssuer(); w.addCertletIssuer(); w.Crash() }, true},
		"recreated, and deleted":      {func(w *world) { w.deleteIssuer(); w.addCertletIssuer(); w.Run(0); w.deleteIssuer() }, false},
		"only the tie is deleted":     {func(w *world) { w.Delete(w.secret(certletTie)) }, true},
		"orphaned while down":         {func(w *world) { orphan(w); w.Crash() }, true},
		"orphaned, and tidied up":     {func(w *world) { orphan(w); w.Run(0); w.Delete(w.secret(certletTie)) }, true},
		"restored":                    {restore, true},
		"restored, used and deleted":  {func(w *world) { restore(w); w.addCertletIssuer(); w.Run(0); w.deleteIssuer() }, false},
		"from an earlier release":     {ownAsBefore, true},
		"from one, and deleted":       {func(w *world) { ownAsBefore(w); w.Run(0); w.deleteIssuer() }, false},
		"from one, and has no issuer": {func(w *world) { ownAsBefore(w); w.deleteIssuer() }, true},
		"recreated behind a stale cache": {func(w *world) {
			w.deleteIssuer()
			defer w.HoldCaches()()
			w.addCertletIssuer()
			w.Run(time.Second)
		}, true},
		"damaged, and mended": {func(w *world) {
			good := w.secret(certletCASecret).Data
			w.editSecret(certletCASecret, func(ca *corev1.Secret) { ca.Data = nil })
			w.deleteIssuer()
			w.Run(0)
			w.editSecret(certletCASecret, func(ca *corev1.Secret) { ca.Data = good })
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := underCertletIssuer(t)
			before := w.secret(certletCASecret)
			test.change(w)
			w.Run(time.Hour)
			after := w.secret(certletCASecret)
			if test.stays && !slices.Equal(after.Data["authority.json"], before.Data["authority.json"]) || !test.stays && after.UID != "" {
				t.Errorf("the CA should stay: %t, and its Secret is %+v", test.stays, after.ObjectMeta)
			}
			if len(after.OwnerReferences) > 0 {
				t.Errorf("a restored copy would be collected for %v", after.OwnerReferences)
			}
		})
	}
}

// The Secrets of an issuer with a very long name are named as if for an issuer that does not exist.
func TestCASecretWithAShortenedNameGoesOnlyWithItsIssuer(t *testing.T) {
	w := newWorld(t, directPath)
	issuer := &certletv1.CertletIssuer{ObjectMeta: named(strings.Repeat("a", 253))}
	w.Create(issuer)
	ca := new(authority.Store).SecretKey(issuer).Name
	w.Run(time.Hour)
	w.Crash()
	if w.Run(time.Hour); w.secret(ca).UID == "" || w.warning("CASecretLost") != "" {
		t.Fatal("the CA was deleted")
	}
	w.Delete(issuer)
	w.Delete(w.secret(authority.TieKey(issuer).Name))
	w.Crash()
	if w.Run(time.Hour); w.secret(ca).UID != "" {
		t.Error("the CA has outlived its issuer")
	}
}

func TestNewCAAmongOlderLeavesIsReported(t *testing.T) {
	w := underCertletIssuer(t)
	w.Create(&certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: certletIssuer}})
	if w.Run(time.Minute); w.warning("CASecretLost") != "" {
		t.Fatalf("a first CA has the Warning %q", w.warning("CASecretLost"))
	}

	old := w.chain(leaf).Root()
	w.deleteIssuer()
	w.Run(time.Minute)
	// With another subject, the old root does not even look like one of this issuer's.
	w.Create(&certletv1.CertletIssuer{ObjectMeta: named(certletIssuer), Spec: certletv1.IssuerSpec{Root: certletv1.RootSpec{CommonName: "renamed"}}})
	w.Run(time.Hour)
	warning := w.warning("CASecretLost")
	if !strings.Contains(warning, pki.ShortFingerprint(old)) || !strings.Contains(warning, "restore the Secret") {
		t.Errorf("the Warning is %q", warning)
	}
	if !slices.ContainsFunc(w.Log, func(line sim.Line) bool {
		return line.Message == "replaced a lost CA" && line.Values["root"] == pki.Fingerprint(old)
	}) {
		t.Errorf("the log has only %v", w.Log)
	}
	w.wantConditions(cmmeta.ConditionTrue, "")
}
