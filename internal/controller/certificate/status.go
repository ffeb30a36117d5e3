package certificate

import (
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// outcome is the result of a pass, from which the status is built.
type outcome struct {
	phase phase
	// current is what the Secret holds now. It is nil if the spec is invalid or the
	// Certificate may not write the Secret.
	current *tlssecret.Content
	// trigger is set while an issuance is due and not stored.
	trigger *trigger
	attempt
	waiting *rotation.Wait

	// configErr is why the Certificate is blocked.
	configErr *problem.Problem
	// transientErr delays an issuance or some other write, and ends no attempt.
	transientErr *problem.Problem
}

// statusOf rebuilds the whole status from an outcome.
func statusOf(crt *cmapi.Certificate, o outcome, now time.Time) cmapi.CertificateStatus {
	s := statusBuilder{crt.Status.DeepCopy(), crt.Generation, now}
	s.NotBefore, s.NotAfter, s.RenewalTime = nil, nil, nil
	if o.current != nil && o.current.Chain != nil {
		leaf := o.current.Chain.Leaf()
		s.NotBefore, s.NotAfter = &metav1.Time{Time: leaf.NotBefore}, &metav1.Time{Time: leaf.NotAfter}
		if renewal, _ := renewalTime(*o.current, &crt.Spec); !renewal.IsZero() {
			s.RenewalTime = &metav1.Time{Time: renewal}
		}
	}
	if fault := unready(crt, o, now); fault != nil {
		s.set(cmapi.CertificateConditionReady, cmmeta.ConditionFalse, fault.Reason, fault.Message)
	} else {
		s.set(cmapi.CertificateConditionReady, cmmeta.ConditionTrue, "Ready", "Certificate is up to date and has not expired")
	}
	if o.waiting != nil {
		s.set(certletv1.ConditionRotating, cmmeta.ConditionTrue, string(o.waiting.Step), o.waiting.String())
	} else {
		certstatus.Remove(s.CertificateStatus, certletv1.ConditionRotating)
	}
	if o.phase != phaseBlocked {
		s.showIssuance(crt, o)
	}
	return *s.CertificateStatus
}

// unready is why the Certificate is not Ready, or nil.
func unready(crt *cmapi.Certificate, o outcome, now time.Time) *problem.Problem {
	if o.phase == phaseBlocked {
		return o.configErr
	}
	switch fault := unusable(*o.current, crt, now); {
	case fault != nil && o.phase == phaseFailed:
		return problem.New(fault.Reason, "%s. %s", fault.Message, o.issuanceErr.Message)
	case o.transientErr != nil && (fault != nil || o.trigger == nil):
		// While a good certificate is being renewed, the Issuing condition shows
		// transientErr, and Ready stays True.
		return o.transientErr
	default:
		return fault
	}
}

// unusable is what is wrong with the certificate in the Secret, or nil.
func unusable(c tlssecret.Content, crt *cmapi.Certificate, now time.Time) *problem.Problem {
	if mismatch := specMismatch(c, crt); mismatch != nil {
		return mismatch.Problem
	}
	if err := c.Chain.CheckDates(now); err != nil {
		return problem.New(reasonExpired, "The certificate cannot be used: %v", err)
	}
	if c.History.Distrusted.Has(c.Root) {
		return problem.New(reasonDistrusted, "The certificate cannot be used: its root %s is distrusted", pki.ShortFingerprint(c.Root))
	}
	if _, err := renewalTime(c, &crt.Spec); err != nil {
		return problem.New("WindowError", "No renewal window fits: %v. Correct spec.renewal", err)
	}
	return nil
}

type statusBuilder struct {
	*cmapi.CertificateStatus
	generation int64
	now        time.Time
}

// showIssuance sets the Issuing condition and the fields that go with it.
func (s statusBuilder) showIssuance(crt *cmapi.Certificate, o outcome) {
	if revision := revisionOf(*o.current, crt); revision > statusRevision(crt) {
		s.Revision = &revision
		s.clearIssuance()
	}
	s.NextPrivateKeySecretName = nil
	if o.keySecret != "" {
		s.NextPrivateKeySecretName = &o.keySecret
	}

	switch o.phase {
	case phaseCurrent, phaseSwitching:
		s.showNoneDue(crt)
	case phaseFailed:
		s.showFailure(crt, o.attempt)
	case phaseTrusting, phaseQueued, phaseIssuing:
		s.showUnderWay(crt, o)
	}
}

func (s statusBuilder) clearIssuance() {
	s.LastFailureTime, s.FailedIssuanceAttempts = nil, nil
	certstatus.Remove(s.CertificateStatus, cmapi.CertificateConditionIssuing)
}

// showNoneDue clears the Issuing condition, unless it reports a failure for the present
// spec. A failed manual renewal is not retried, so the condition stays to tell the user.
func (s statusBuilder) showNoneDue(crt *cmapi.Certificate) {
	if !failedForCurrentSpec(crt) {
		s.clearIssuance()
	}
}

func (s statusBuilder) showFailure(crt *cmapi.Certificate, a attempt) {
	shown := certstatus.Condition(crt, cmapi.CertificateConditionIssuing).Status == cmmeta.ConditionFalse && s.LastFailureTime != nil
	if a.uncounted || !shown {
		s.LastFailureTime, s.FailedIssuanceAttempts = &metav1.Time{Time: s.now}, new(ptr.Deref(s.FailedIssuanceAttempts, 0)+1)
	}
	s.set(cmapi.CertificateConditionIssuing, cmmeta.ConditionFalse, a.issuanceErr.Reason, a.issuanceErr.Message)
}

func (s statusBuilder) showUnderWay(crt *cmapi.Certificate, o outcome) {
	switch {
	case o.trigger == nil:
		s.showNoneDue(crt) // the leaf is only moving to its CA's renewed chain
	case o.transientErr != nil:
		s.set(cmapi.CertificateConditionIssuing, cmmeta.ConditionTrue, o.trigger.Reason, o.transientErr.Message)
	case issuing(crt, *o.current):
		// Issuing=True is set already. Keep its reason and message, which may be from
		// `certlet renew` or cmctl.
	case o.trigger.kind == caChanged && o.keySecret == "":
		// Issuing=True is itself a trigger, and would cause a reissue even if the change of
		// CA were undone. So the condition is set only once there is a CertificateRequest.
	default:
		s.set(cmapi.CertificateConditionIssuing, cmmeta.ConditionTrue, o.trigger.Reason, o.trigger.Message)
	}
}

func (s statusBuilder) set(kind cmapi.CertificateConditionType, status cmmeta.ConditionStatus, reason, message string) {
	certstatus.Set(s.CertificateStatus, cmapi.CertificateCondition{
		Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: s.generation,
	}, s.now)
}
