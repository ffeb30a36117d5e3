package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

func TestBadEditLeavesTheExpiryInTheStatus(t *testing.T) {
	for name, edit := range map[string]func(*cmapi.CertificateSpec){
		"invalid key size":  func(spec *cmapi.CertificateSpec) { spec.PrivateKey.Size = 7 },
		"invalid Secret":    func(spec *cmapi.CertificateSpec) { spec.SecretName = "Not A Name" },
		"another's Secret":  func(spec *cmapi.CertificateSpec) { spec.SecretName = root },
		"typo in issuerRef": func(spec *cmapi.CertificateSpec) { spec.IssuerRef.Name = "typo" },
	} {
		w := underRootCA(t)
		end := w.chain(leaf).Leaf().NotAfter
		w.editCertificate(leaf, func(crt *cmapi.Certificate) { edit(&crt.Spec) })
		w.Run(time.Minute)
		status := w.certificate(leaf).Status
		if w.condition(leaf, cmapi.CertificateConditionReady).Status != cmmeta.ConditionFalse || status.NotAfter == nil || !status.NotAfter.Time.Equal(end) || status.RenewalTime == nil {
			t.Errorf("%s: the status is %+v, want it not Ready and to end at %s", name, status, end)
		}
	}
}

func TestPolicyEditShowsOnTheCertificateAtOnce(t *testing.T) {
	w := underCertletIssuer(t)
	allow := func(pattern string) cmapi.CertificateCondition {
		issuer := w.certletIssuer()
		w.Edit(issuer, func() { issuer.Spec.Allow = &certletv1.Allow{DNSNames: []string{pattern}} })
		w.Run(5 * time.Second)
		return w.condition(leaf, certletv1.ConditionRenewable)
	}
	if renewable := allow("*.example.com"); renewable.Status != cmmeta.ConditionFalse || !strings.Contains(renewable.Message, dnsName(leaf)) || w.warning("RenewalRefused") != renewable.Message {
		t.Errorf("it shows %+v, and the Warning %q", renewable, w.warning("RenewalRefused"))
	}
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionTrue {
		t.Errorf("its certificate still works, and it is %+v", ready)
	}
	if renewable := allow("*.svc"); renewable.Status != "" {
		t.Errorf("once the name is allowed it shows %+v", renewable)
	}
}

func TestWriteFailureShowsItsOwnMessage(t *testing.T) {
	for name, edit := range map[string]func(*cmapi.Certificate){
		"in a renewal": func(crt *cmapi.Certificate) { crt.Spec.DNSNames = append(crt.Spec.DNSNames, "more.example.com") },
		"in a tidy-up": func(crt *cmapi.Certificate) {
			crt.Spec.SecretTemplate = &cmapi.CertificateSecretTemplate{Labels: map[string]string{"a": "b"}}
		},
		"beside a missing issuer": func(crt *cmapi.Certificate) {
			crt.Spec.SecretName, crt.Spec.IssuerRef.Name = "new", "typo"
			crt.Annotations = map[string]string{cmapi.IssueTemporaryCertificateAnnotation: "true"}
		},
	} {
		w := underRootCA(t)
		w.writesMayFail = true
		w.Refuse(w.secret(leaf))
		w.Refuse(w.secret("new"))
		w.editCertificate(leaf, edit)
		w.Run(time.Minute)
		const refusal = "the test refuses it"
		if ready := w.condition(leaf, cmapi.CertificateConditionReady); !strings.Contains(ready.Message, refusal) || !strings.Contains(w.warning("WriteFailed"), refusal) {
			t.Errorf("%s: it shows %+v, and the Warning %q", name, ready, w.warning("WriteFailed"))
		}
	}
}

func TestEndlessRenewalsAreSlowedAndReported(t *testing.T) {
	const certificates = 5
	w := newWorld(t, directPath)
	ref := w.addSelfSignedIssuer()
	for i := range certificates {
		crt := newCertificate(fmt.Sprint(leaf, i), ref)
		crt.Spec.CommonName = crt.Name
		crt.Spec.Duration, crt.Spec.RenewBefore = &metav1.Duration{Duration: time.Hour}, &metav1.Duration{Duration: time.Hour - 2*time.Second}
		w.Create(crt)
	}
	w.Run(time.Minute)
	if issued := len(w.issuances()); issued <= certificates || issued > certificates+10 || w.warning("RenewalTooFrequent") == "" {
		t.Errorf("the first minute has %d issuances, and the Warning %q", issued, w.warning("RenewalTooFrequent"))
	}
	w.Log = nil
	w.Run(time.Hour)
	// Two a minute for the namespace, and one for each certificate that is a tenth through its life.
	if issued := len(w.issuances()); issued > 120+10*certificates {
		t.Errorf("the next hour has %d issuances", issued)
	}
	for i := range certificates {
		if age := w.Now().Sub(w.chain(fmt.Sprint(leaf, i)).Leaf().NotBefore); age > 6*time.Minute {
			t.Errorf("certificate %d has waited %s", i, age)
		}
	}
}
