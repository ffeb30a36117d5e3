package certificate

import (
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// statusOf rebuilds the whole status from an outcome.
func statusOf(crt *cmapi.Certificate, o outcome, now time.Time) cmapi.CertificateStatus {
	s := statusBuilder{crt.Status.DeepCopy(), crt.Generation, now}
	s.showDates(crt, o)
	if fault := unready(crt, o, now); fault != nil {
		s.set(cmapi.CertificateConditionReady, unreadyStatus(crt, o, now), fault.Reason, fault.Message)
	} else {
		s.set(cmapi.CertificateConditionReady, cmmeta.ConditionTrue, "Ready", readyMessage(o.caveats))
	}
	o.shown.SetOnCertificate(s.CertificateStatus, crt.Generation, now)
	if fault := o.renewalRefusal; fault != nil {
		s.set(certletv1.ConditionRenewable, cmmeta.ConditionFalse, fault.Reason, fault.Message)
	} else {
		certstatus.Remove(s.CertificateStatus, certletv1.ConditionRenewable)
	}
	switch o.phase {
	case phaseBlocked:
		s.dropReport(crt)
	case phaseWaiting:
		s.showWait(crt, o)
	default:
		s.showIssuance(crt, o)
	}
	return *s.CertificateStatus
}

// unreadyStatus is Unknown for a certificate that lacks only an issuer to be compared with,
// as in the middle of a restore. Argo CD takes False for a failure unless Issuing is True
// as well, and on that cert-manager would replace a good certificate if it took over.
func unreadyStatus(crt *cmapi.Certificate, o outcome, now time.Time) cmmeta.ConditionStatus {
	if o.phase == phaseWaiting && o.configErr.Reason != reasonDistrusted && !o.distrusts.Rejects(o.current.Root) && unusable(*o.current, crt, now) == nil {
		return cmmeta.ConditionUnknown
	}
	return cmmeta.ConditionFalse
}

// unready is why the Certificate is not Ready, or nil.
func unready(crt *cmapi.Certificate, o outcome, now time.Time) *problem.Problem {
	if fault := o.distrustedRoot(); fault != nil {
		return explained(fault, o.configErr, o.issuanceErr, o.transientErr)
	}
	if o.phase.withoutIssuer() {
		return explained(o.configErr, o.transientErr)
	}
	switch fault := unusable(*o.current, crt, now); {
	case fault != nil && o.phase == phaseFailed:
		return explained(fault, o.issuanceErr, o.transientErr)
	case o.transientErr != nil && (fault != nil || o.trigger == nil || o.distrusts.Rejects(o.current.Root)):
		// While a good certificate is being renewed, the Issuing condition shows
		// transientErr, and Ready stays True. One with a distrust request is not good, and the
		// failed write may be the very one that would record that request.
		return o.transientErr
	default:
		return fault
	}
}

// explained returns fault with the messages of those causes that are not nil.
func explained(fault *problem.Problem, causes ...*problem.Problem) *problem.Problem {
	for _, cause := range causes {
		if cause != nil {
			fault = problem.New(fault.Reason, "%s. %s", strings.TrimSuffix(fault.Message, "."), cause.Message)
		}
	}
	return fault
}

// unusable is what is wrong with the certificate in the Secret, or nil.
func unusable(c tlssecret.Content, crt *cmapi.Certificate, now time.Time) *problem.Problem {
	if mismatch := specMismatch(c, crt); mismatch != nil {
		return mismatch.Problem
	}
	if err := c.Chain.CheckDates(now); err != nil {
		return problem.New(reasonExpired, "The certificate cannot be used: %v", err)
	}
	// One that is in use, and works for some of its usages, has only a caveat.
	if err := verify(c, c.Chain.Usable(usagesOf(crt))); err != nil {
		return problem.New(reasonInvalidCertificate, "Clients refuse the certificate: %v. Change the Certificate or its CA, and renew it", err)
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

// showDates leaves the dates as they were if an edit has cut the Certificate off from its
// Secret. The certificate that they describe is still in use, and alerts go by them.
func (s statusBuilder) showDates(crt *cmapi.Certificate, o outcome) {
	if o.current == nil {
		return
	}
	leaf := o.current.Leaf()
	if leaf == nil {
		s.NotBefore, s.NotAfter, s.RenewalTime = nil, nil, nil
		return
	}
	s.NotBefore, s.NotAfter = &metav1.Time{Time: leaf.NotBefore}, &metav1.Time{Time: leaf.NotAfter}
	if o.configErr != nil && o.configErr.Reason == reasonInvalidSpec {
		return
	}
	s.RenewalTime = nil
	if renewal, _ := renewalTime(*o.current, &crt.Spec); !renewal.IsZero() {
		s.RenewalTime = &metav1.Time{Time: renewal}
	}
}

// showRevision catches up with an issuance that the Secret has stored.
func (s statusBuilder) showRevision(crt *cmapi.Certificate, o outcome) {
	if revision := revisionOf(*o.current, crt); revision > statusRevision(crt) {
		s.Revision = &revision
		s.clearIssuance()
	}
}

// showWait sets Issuing=True while a certificate is due that the issuer cannot sign yet.
func (s statusBuilder) showWait(crt *cmapi.Certificate, o outcome) {
	s.showRevision(crt, o)
	switch {
	case o.trigger == nil:
		s.dropReport(crt)
	case !issuing(crt, *o.current):
		s.set(cmapi.CertificateConditionIssuing, cmmeta.ConditionTrue, certstatus.ReasonWaitingForIssuer, explained(o.trigger.Problem, o.configErr).Message)
	}
}

// dropReport removes an Issuing=True that nobody has asked for.
func (s statusBuilder) dropReport(crt *cmapi.Certificate) {
	if certstatus.Issuing(crt) && !certstatus.IssuanceAsked(crt) {
		certstatus.Remove(s.CertificateStatus, cmapi.CertificateConditionIssuing)
	}
}

// showIssuance sets the Issuing condition and the fields that go with it.
func (s statusBuilder) showIssuance(crt *cmapi.Certificate, o outcome) {
	s.showRevision(crt, o)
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
		s.dropReport(crt)
	default:
		s.set(cmapi.CertificateConditionIssuing, cmmeta.ConditionTrue, o.trigger.Reason, o.trigger.Message)
	}
}

func (s statusBuilder) set(kind cmapi.CertificateConditionType, status cmmeta.ConditionStatus, reason, message string) {
	certstatus.Set(s.CertificateStatus, cmapi.CertificateCondition{
		Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: s.generation,
	}, s.now)
}
