package sim_test

import (
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// TestTriggers lists the changes that lead to an issuance, with its reason, and
// those that must not.
func TestTriggers(t *testing.T) {
	type change = func(*world)
	spec := func(edit func(*cmapi.CertificateSpec)) change {
		return func(w *world) { w.editCertificate(leaf, func(crt *cmapi.Certificate) { edit(&crt.Spec) }) }
	}
	secret := func(edit func(*world, *corev1.Secret)) change {
		return func(w *world) { w.editSecret(leaf, func(s *corev1.Secret) { edit(w, s) }) }
	}
	both := func(first, second change) change { return func(w *world) { first(w); second(w) } }
	lasting := func(d time.Duration) change {
		return spec(func(s *cmapi.CertificateSpec) { s.Duration = &metav1.Duration{Duration: d} })
	}
	jump := func(d time.Duration) change { return func(w *world) { w.Jump(d) } }
	swap := func(choice keyChoice) change { return func(w *world) { w.swapCA(day, choice) } }
	forget := secret(func(_ *world, s *corev1.Secret) { delete(s.Annotations, certletv1.IssuanceAnnotation) })

	for name, test := range map[string]struct {
		change change
		want   string
	}{
		"nothing":       {func(*world) {}, ""},
		"no Secret":     {func(w *world) { w.Delete(w.secret(leaf)) }, "DoesNotExist"},
		"empty key":     {secret(func(_ *world, s *corev1.Secret) { s.Data["tls.key"] = nil }), "MissingData"},
		"junk":          {secret(func(_ *world, s *corev1.Secret) { s.Data["tls.crt"] = []byte("junk") }), "InvalidKeyPair"},
		"another's key": {secret(func(w *world, s *corev1.Secret) { s.Data["tls.key"] = w.secret(handKept).Data["tls.key"] }), "InvalidKeyPair"},
		"another pair":  {secret(func(w *world, s *corev1.Secret) { s.Data = w.secret(handKept).Data }), "SecretMismatch"},
		"issuer name": {both(
			func(w *world) { w.addIssuer("other", cmapi.IssuerConfig{CA: &cmapi.CAIssuer{SecretName: handKept}}) },
			spec(func(s *cmapi.CertificateSpec) { s.IssuerRef.Name = "other" }),
		), "IncorrectIssuer"},
		"issuer defaults spelled out": {spec(func(s *cmapi.CertificateSpec) {
			s.IssuerRef.Kind, s.IssuerRef.Group = "Issuer", "cert-manager.io"
		}), ""},
		"another Certificate's":        {secret(func(_ *world, s *corev1.Secret) { s.Annotations[cmapi.CertificateNameKey] = "other" }), "IncorrectCertificate"},
		"key size":                     {spec(func(s *cmapi.CertificateSpec) { s.PrivateKey.Size = 384 }), "SecretMismatch"},
		"key encoding":                 {spec(func(s *cmapi.CertificateSpec) { s.PrivateKey.Encoding = cmapi.PKCS8 }), ""},
		"a name more":                  {spec(func(s *cmapi.CertificateSpec) { s.IPAddresses = []string{"10.0.0.1"} }), "RequestChanged"},
		"duration":                     {lasting(day), "RequestChanged"},
		"default duration spelled out": {lasting(90 * day), ""},
		"usages":                       {spec(func(s *cmapi.CertificateSpec) { s.Usages = []cmapi.KeyUsage{cmapi.UsageClientAuth} }), "RequestChanged"},
		"subject":                      {spec(func(s *cmapi.CertificateSpec) { s.Subject = &cmapi.X509Subject{Countries: []string{"NZ"}} }), "RequestChanged"},
		"empty subject":                {spec(func(s *cmapi.CertificateSpec) { s.Subject = &cmapi.X509Subject{} }), ""},
		"no record":                    {both(forget, lasting(day)), ""},
		"no record, a name more": {both(forget, spec(func(s *cmapi.CertificateSpec) {
			s.DNSNames = append(s.DNSNames, "more.example")
		})), "SecretMismatch"},
		"a record that cert-manager has issued past": {both(
			secret(func(_ *world, s *corev1.Secret) {
				s.Annotations[certletv1.IssuanceAnnotation] = `{"serial":"1","revision":1,"asked":"other"}`
			}),
			func(w *world) {
				crt := w.certificate(leaf)
				w.EditStatus(crt, func() { crt.Status.Revision = new(2) })
			},
		), ""},
		"asked":              {func(w *world) { w.renew(leaf) }, "ManuallyTriggered"},
		"just short of due":  {jump(60*day - time.Hour - time.Second), ""},
		"due":                {jump(60*day - time.Hour), "Renewing"},
		"new CA":             {swap(newKey), "CAChanged"},
		"new CA on that key": {swap(sameKey), ""},
		"lost ca.crt":        {secret(func(_ *world, s *corev1.Secret) { delete(s.Data, "ca.crt") }), ""},
		"new CA, not followed": {both(swap(newKey), func(w *world) {
			w.editCertificate(leaf, func(crt *cmapi.Certificate) {
				crt.Annotations = map[string]string{certletv1.FollowCAAnnotation: "false"}
			})
		}), ""},
		"expired, renewal disabled": {both(jump(100*day), spec(func(s *cmapi.CertificateSpec) {
			s.Renewal = &cmapi.CertificateRenewal{Policy: cmapi.CertificateRenewalPolicyDisabled}
		})), ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := issuedUnderCA(t, directPath)
			w.Log = nil
			test.change(w)
			// An edit that means nothing forces a pass, even where the change has not.
			w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Labels = map[string]string{"edited": "true"} })
			w.Run(0)
			if !w.busySince(leaf).IsZero() {
				w.Run(trustSettle + time.Second)
			}
			if got := strings.Join(w.issuances(), ", "); got != test.want {
				t.Errorf("the reasons of the issuances are %q, want %q", got, test.want)
			}
			if !w.busySince(leaf).IsZero() {
				t.Errorf("the Certificate does not come to rest: %+v", w.certificate(leaf).Status.Conditions)
			}
		})
	}
}
