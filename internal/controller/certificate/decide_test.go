package certificate

import (
	"bytes"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
)

// issuedWorld has one Certificate, issued under a CA and at rest.
func issuedWorld(t *testing.T) (*world, *leaf) {
	w := newWorld(t, 1)
	w.swapCA(3650*day, false)
	w.run(time.Hour)
	return w, w.leaves[0]
}

func TestTriggers(t *testing.T) {
	forget := func(l *leaf) { delete(l.secret.Annotations, certletv1.IssuanceAnnotation) }
	for name, test := range map[string]struct {
		change func(*world, *leaf)
		want   string
	}{
		"nothing":       {func(*world, *leaf) {}, ""},
		"no Secret":     {func(_ *world, l *leaf) { l.secret = nil }, "DoesNotExist"},
		"empty key":     {func(_ *world, l *leaf) { l.secret.Data["tls.key"] = nil }, "MissingData"},
		"junk":          {func(_ *world, l *leaf) { l.secret.Data["tls.crt"] = []byte("junk") }, "InvalidKeyPair"},
		"another's key": {func(w *world, l *leaf) { l.secret.Data["tls.key"] = w.ca.Data["tls.key"] }, "InvalidKeyPair"},
		"another pair":  {func(w *world, l *leaf) { l.secret.Data = w.ca.Data }, "SecretMismatch"},
		"issuer name":   {func(_ *world, l *leaf) { l.crt.Spec.IssuerRef.Name = "other" }, "IncorrectIssuer"},
		"issuer defaults spelled out": {func(_ *world, l *leaf) {
			l.crt.Spec.IssuerRef.Kind, l.crt.Spec.IssuerRef.Group = "Issuer", "cert-manager.io"
		}, ""},
		"another Certificate's": {func(_ *world, l *leaf) { l.secret.Annotations[cmapi.CertificateNameKey] = "other" }, "IncorrectCertificate"},
		"key size":              {func(_ *world, l *leaf) { l.crt.Spec.PrivateKey.Size = 384 }, "SecretMismatch"},
		"key encoding":          {func(_ *world, l *leaf) { l.crt.Spec.PrivateKey.Encoding = cmapi.PKCS8 }, ""},
		"a name more":           {func(_ *world, l *leaf) { l.crt.Spec.IPAddresses = []string{"10.0.0.1"} }, "RequestChanged"},
		"duration":              {func(_ *world, l *leaf) { l.crt.Spec.Duration = &metav1.Duration{Duration: day} }, "RequestChanged"},
		"default duration spelled out": {func(_ *world, l *leaf) {
			l.crt.Spec.Duration = &metav1.Duration{Duration: 90 * day}
		}, ""},
		"usages":        {func(_ *world, l *leaf) { l.crt.Spec.Usages = []cmapi.KeyUsage{cmapi.UsageClientAuth} }, "RequestChanged"},
		"subject":       {func(_ *world, l *leaf) { l.crt.Spec.Subject = &cmapi.X509Subject{Countries: []string{"NZ"}} }, "RequestChanged"},
		"empty subject": {func(_ *world, l *leaf) { l.crt.Spec.Subject = &cmapi.X509Subject{} }, ""},
		"no record":     {func(_ *world, l *leaf) { forget(l); l.crt.Spec.Duration = &metav1.Duration{Duration: day} }, ""},
		"no record, a name more": {func(_ *world, l *leaf) {
			forget(l)
			l.crt.Spec.DNSNames = append(l.crt.Spec.DNSNames, "more.example")
		}, "SecretMismatch"},
		"a record that cert-manager has issued past": {func(_ *world, l *leaf) {
			l.secret.Annotations[certletv1.IssuanceAnnotation] = `{"serial":"1","revision":1,"asked":"other"}`
			l.crt.Status.Revision = new(2)
		}, ""},
		"asked":              {func(w *world, l *leaf) { certstatus.AskForIssuance(l.crt, "ManuallyTriggered", "", w.now) }, "ManuallyTriggered"},
		"just short of due":  {func(w *world, _ *leaf) { w.now = w.now.Add(60*day - time.Hour - time.Second) }, ""},
		"due":                {func(w *world, _ *leaf) { w.now = w.now.Add(60*day - time.Hour) }, "Renewing"},
		"new CA":             {func(w *world, _ *leaf) { w.swapCA(day, false) }, "CAChanged"},
		"new CA on that key": {func(w *world, _ *leaf) { w.swapCA(day, true) }, ""},
		"lost ca.crt":        {func(_ *world, l *leaf) { delete(l.secret.Data, "ca.crt") }, ""},
		"new CA, not followed": {func(w *world, l *leaf) {
			w.swapCA(day, false)
			l.crt.Annotations = map[string]string{certletv1.FollowCAAnnotation: "false"}
		}, ""},
		"expired, renewal disabled": {func(w *world, l *leaf) {
			l.crt.Spec.Renewal = &cmapi.CertificateRenewal{Policy: cmapi.CertificateRenewalPolicyDisabled}
			w.now = w.now.Add(100 * day)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w, l := issuedWorld(t)
			test.change(w, l)
			got := ""
			if p := w.pass(l, true); p.trigger != nil {
				got = p.trigger.Reason
			}
			if got != test.want {
				t.Errorf("the trigger is %q, want %q", got, test.want)
			}
		})
	}
}

func TestLeavesWaitForTheSettleAndNoLonger(t *testing.T) {
	w, l := issuedWorld(t)
	old := readSecret(l.secret)
	next := w.swapCA(3650*day, false)

	w.run(testSettle - time.Second)
	if c := readSecret(l.secret); !bytes.Equal(c.certPEM, old.certPEM) || !c.cas.Equal(pki.Certificates{old.root, next}) {
		t.Fatalf("during Trust the leaf must stay, with its own root first and the new one second")
	}
	if got := certstatus.Condition(l.crt, certletv1.ConditionRotating).Reason; got != "Trust" || certstatus.Condition(l.crt, cmapi.CertificateConditionReady).Reason != "Ready" {
		t.Errorf("during Trust the status is %+v", l.crt.Status.Conditions)
	}
	w.run(time.Second)
	if c := readSecret(l.secret); !c.cas.Equal(pki.Certificates{next, old.root}) || !c.chain.Root().Equal(next) {
		t.Fatalf("after the Switch the leaf must be under the new root, which comes first")
	}
	if len(l.crt.Status.Conditions) != 1 {
		t.Errorf("at rest the status is %+v", l.crt.Status.Conditions)
	}
}

func TestCrashLoopDoesNotUseUpAnExpiringCA(t *testing.T) {
	w := newWorld(t, 1)
	w.swapCA(35*time.Second, false)
	w.run(0)
	w.swapCA(day, false)
	for range 7 {
		w.crash()
		w.run(3 * time.Second)
	}
	if l := w.leaves[0]; l.issuances != 2 {
		t.Errorf("with 14s left the leaf is still under the old root")
	}
}

func TestCARenewedWithItsKeyCostsNoIssuance(t *testing.T) {
	w, l := issuedWorld(t)
	next := w.swapCA(7300*day, true)
	w.run(0)
	if c := readSecret(l.secret); l.issuances != 1 || !c.cas[0].Equal(next) || len(c.cas) != 2 {
		t.Errorf("%d issuances, and %d roots", l.issuances, len(c.cas))
	}
}

func TestForeignRootInCACrtIsRemoved(t *testing.T) {
	w, l := issuedWorld(t)
	want := l.secret.Data["ca.crt"]
	other, _ := issuedWorld(t)
	for _, planted := range [][]byte{other.ca.Data["tls.crt"], append(bytes.Clone(want), other.ca.Data["tls.crt"]...), []byte("junk")} {
		l.secret.Data["ca.crt"] = planted
		w.pass(l, true)
		if !bytes.Equal(l.secret.Data["ca.crt"], want) || l.issuances != 1 {
			t.Errorf("ca.crt was not put right, or the leaf was reissued")
		}
	}
}

func TestPendingRootIsWithdrawnAfterACrash(t *testing.T) {
	w := newWorld(t, 1)
	w.run(time.Hour)
	l := w.leaves[0]
	certstatus.AskForIssuance(l.crt, "ManuallyTriggered", "", w.now)
	lost := w.pass(l, true).published
	w.inject(l)
	if !l.bundle.Contains(lost) {
		t.Fatal("the pending root did not reach the target")
	}
	w.crash()
	w.run(time.Minute)
	if l.bundle.Contains(lost) || len(l.bundle) != 2 || l.issuances != 2 {
		t.Errorf("%d issuances, and %d roots in the target", l.issuances, len(l.bundle))
	}
}

func TestCertificateThatIsDueAtOnceIsNotRenewedAtOnce(t *testing.T) {
	w, l := issuedWorld(t)
	c := readSecret(l.secret)
	// As if the issuer had backdated it by most of its life.
	c.record.Signed = c.chain.Leaf().NotAfter.Add(-3 * time.Hour)
	at, err := renewalTime(c, &l.crt.Spec)
	w.must(err)
	if got := at.Sub(c.record.Signed); got < 2*time.Hour || got > 2*time.Hour+time.Second {
		t.Errorf("it is renewed %s after it was signed, want two thirds of the 3h that it had left", got)
	}
}

// A change in this sum would reissue every certificate at an upgrade.
func TestSpecDigestIsStable(t *testing.T) {
	spec := cmapi.CertificateSpec{
		CommonName: "a", DNSNames: []string{"b", "a"}, IsCA: true, Subject: &cmapi.X509Subject{Organizations: []string{"o"}},
		OtherNames:      []cmapi.OtherName{{OID: "1.2.3", UTF8Value: "v"}},
		NameConstraints: &cmapi.NameConstraints{Permitted: &cmapi.NameConstraintItem{DNSDomains: []string{"a"}}},
	}
	if got, want := specDigest(&spec), "9cf71aaf9e11ca3ca9413a73"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
