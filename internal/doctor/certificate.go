package doctor

import (
	"crypto/x509"
	"fmt"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
)

// issuanceGrace is how long an issuance may take before it counts as stuck. It leaves room for a
// rotation's wait for trust.
const issuanceGrace = 15 * time.Minute

// checkCertificates looks at the Certificates behind the serving Secret and the injected CA.
func (c call) checkCertificates() []Finding {
	intended, _ := c.intended()
	var findings []Finding
	for i := range c.Backend.Secrets {
		s := &c.Backend.Secrets[i]
		if s.Certificate == nil || !s.matters(intended) {
			continue
		}
		findings = append(findings, c.checkCertificate(s.Certificate)...)
	}
	return findings
}

func (j *judge) checkCertificate(c *Certificate) []Finding {
	symptom := c.symptom(j.now)
	if symptom == "" {
		return nil
	}
	f := c.stuck(symptom, j.now)
	switch {
	case c.Unreadable != "":
		f.Source = c.object()
	case c.IssuerMissing || c.IssuerNotReady != "":
		f.Source = c.issuer()
	default:
		f.Source = j.blameController(issuerref.IsCertlet(c.Spec.IssuerRef), c.object())
	}
	return []Finding{f}
}

// blameCertificate is the source of a fault in a Secret whose Certificate is stuck, and otherwise is fallback.
func (j *judge) blameCertificate(s *Secret, fallback Object) Object {
	if s.Certificate != nil && s.Certificate.symptom(j.now) != "" {
		return s.Certificate.object()
	}
	return fallback
}

func (c *Certificate) object() Object { return Object{cmapi.CertificateKind, c.Namespace, c.Name} }

func (c *Certificate) issuer() Object {
	return IssuerObject(issuerref.GroupKind(c.Spec.IssuerRef).Kind, c.Namespace, c.Spec.IssuerRef.Name)
}

// symptom says what is wrong with the Certificate. It is empty if the Certificate is
// Ready and can be renewed on time.
func (c *Certificate) symptom(now time.Time) string {
	ready := apiutil.GetCertificateCondition(c.Certificate, cmapi.CertificateConditionReady)
	issuing := apiutil.GetCertificateCondition(c.Certificate, cmapi.CertificateConditionIssuing)
	renewable := apiutil.GetCertificateCondition(c.Certificate, certletv1.ConditionRenewable)
	renewal := c.Status.RenewalTime
	switch {
	case c.Unreadable != "":
		return fmt.Sprintf("holds a value that no controller can read (%s)", c.Unreadable)
	case ready == nil && issuing == nil:
		return "has no status: neither certlet nor cert-manager has looked at it"
	case issuing != nil && issuing.Status == cmmeta.ConditionFalse:
		return fmt.Sprintf("failed to issue (%s: %s)", issuing.Reason, issuing.Message)
	case ready == nil:
		return "has never been Ready"
	case ready.Status != cmmeta.ConditionTrue:
		return fmt.Sprintf("is not Ready (%s: %s)", ready.Reason, ready.Message)
	case issuing != nil && issuing.LastTransitionTime != nil && now.Sub(issuing.LastTransitionTime.Time) > issuanceGrace:
		return fmt.Sprintf("has been issuing since %s (%s: %s)", when(issuing.LastTransitionTime.Time, now), issuing.Reason, issuing.Message)
	case issuing == nil && renewal != nil && now.Sub(renewal.Time) > issuanceGrace:
		return fmt.Sprintf("was due for renewal at %s, and nothing has begun it", when(renewal.Time, now))
	case c.IssuerMissing || c.IssuerNotReady != "":
		return "cannot be renewed"
	case renewable != nil && renewable.Status == cmmeta.ConditionFalse:
		return fmt.Sprintf("cannot be renewed (%s: %s)", renewable.Reason, renewable.Message)
	}
	return ""
}

func (c *Certificate) stuck(symptom string, now time.Time) Finding {
	f := Finding{
		Reason: StuckCertificate, Status: Failing,
		Cause: fmt.Sprintf("Certificate %s/%s %s.", c.Namespace, c.Name, symptom),
		Fix:   "Check that certlet or cert-manager is running, and read the Events: " + c.object().describe(),
	}
	issuer := c.issuer().Kind + " " + c.issuer().Name
	switch {
	case c.Unreadable != "":
		f.Fix = "Correct that value: " + kubectl(c.Namespace, "edit", "certificate", c.Name)
	case c.IssuerMissing:
		f.Cause += fmt.Sprintf(" Its %s does not exist.", issuer)
		f.Fix = fmt.Sprintf("Create %s, or correct the Certificate's issuerRef.", issuer)
	case c.IssuerNotReady != "":
		f.Cause += fmt.Sprintf(" Its %s is not Ready: %s", issuer, c.IssuerNotReady)
		f.Fix = fmt.Sprintf("Repair %s; issuance then resumes by itself.", issuer)
	case c.justBegun(now):
		// An edited Certificate is not Ready while its old certificate still serves.
		f.Status = Warning
		f.Cause += " An issuance is under way."
		f.Fix = "Look again in a few minutes, or follow it: " + c.object().describe()
	}
	return f
}

func (c *Certificate) justBegun(now time.Time) bool {
	issuing := apiutil.GetCertificateCondition(c.Certificate, cmapi.CertificateConditionIssuing)
	return issuing != nil && issuing.Status == cmmeta.ConditionTrue &&
		issuing.LastTransitionTime != nil && now.Sub(issuing.LastTransitionTime.Time) <= issuanceGrace
}

// renewsInTime reports whether leaf is valid and due to be replaced before it expires, which makes
// even a one-hour certificate no cause for alarm. It is false for a nil Certificate.
func (c *Certificate) renewsInTime(leaf *x509.Certificate, now time.Time) bool {
	return c != nil && validAt(leaf, now) && c.symptom(now) == "" &&
		c.Status.RenewalTime != nil && c.Status.RenewalTime.Time.Before(leaf.NotAfter)
}
