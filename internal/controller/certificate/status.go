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
)

// outcome is how a pass left things.
type outcome struct {
	// held is what the Secret holds now. It is nil if the Secret is not this
	// Certificate's to look at.
	current *content
	// blocked is why nothing could be decided: the spec, the issuer, a rival.
	configErr *problem.Problem
	// trigger is set while an issuance is due and not done.
	trigger *problem.Problem
	// failure ended an attempt, and setback only delays one or some other write.
	failure, transientErr *problem.Problem
	// counted tells that the failure is a request's that the status has yet to count.
	counted   bool
	keySecret string
	waiting   *rotation.Wait
	wake      time.Time
}

// statusOf rebuilds the whole status from an outcome.
func statusOf(crt *cmapi.Certificate, o outcome, now time.Time) cmapi.CertificateStatus {
	s := statusBuilder{crt.Status.DeepCopy(), crt.Generation, now}
	s.NotBefore, s.NotAfter, s.RenewalTime = nil, nil, nil
	if o.current != nil && o.current.chain != nil {
		leaf := o.current.chain.Leaf()
		s.NotBefore, s.NotAfter = &metav1.Time{Time: leaf.NotBefore}, &metav1.Time{Time: leaf.NotAfter}
		if renewal, _ := renewalTime(*o.current, &crt.Spec); !renewal.IsZero() {
			s.RenewalTime = &metav1.Time{Time: renewal}
		}
	}
	if fault := unready(crt, o, now); fault != nil {
		s.set(cmapi.CertificateConditionReady, cmmeta.ConditionFalse, fault)
	} else {
		s.set(cmapi.CertificateConditionReady, cmmeta.ConditionTrue, &problem.Problem{Reason: "Ready", Message: "Certificate is up to date and has not expired"})
	}
	if o.waiting != nil {
		s.set(certletv1.ConditionRotating, cmmeta.ConditionTrue, &problem.Problem{Reason: string(o.waiting.Step), Message: o.waiting.String()})
	} else {
		certstatus.Remove(s.CertificateStatus, certletv1.ConditionRotating)
	}
	if o.configErr == nil {
		s.showIssuance(crt, o)
	}
	return *s.CertificateStatus
}

func unready(crt *cmapi.Certificate, o outcome, now time.Time) *problem.Problem {
	if o.configErr != nil {
		return o.configErr
	}
	fault := specMismatch(*o.current, crt)
	if fault == nil {
		if err := o.current.chain.CheckDates(now); err != nil {
			fault = problem.New(reasonExpired, "The certificate cannot be used: %v", err)
		} else if o.current.history.Distrusted.Has(o.current.root) {
			fault = problem.New(reasonDistrusted, "The certificate cannot be used: its root %s is distrusted", pki.ShortFingerprint(o.current.root))
		} else if _, err := renewalTime(*o.current, &crt.Spec); err != nil {
			fault = problem.New("WindowError", "No renewal window fits: %v. Correct spec.renewal", err)
		}
	}
	switch {
	case fault != nil && o.failure != nil:
		return problem.New(fault.Reason, "%s. %s", fault.Message, o.failure.Message)
	case o.transientErr != nil && (fault != nil || o.trigger == nil):
		return o.transientErr
	default:
		return fault
	}
}

type statusBuilder struct {
	*cmapi.CertificateStatus
	generation int64
	now        time.Time
}

func (s statusBuilder) showIssuance(crt *cmapi.Certificate, o outcome) {
	before, pending := certstatus.Condition(crt, cmapi.CertificateConditionIssuing), issuing(crt, *o.current)
	if revision := o.current.revision(crt); revision > statusRevision(crt) {
		s.Revision, s.LastFailureTime, s.FailedIssuanceAttempts = &revision, nil, nil
		certstatus.Remove(s.CertificateStatus, cmapi.CertificateConditionIssuing)
	}
	s.NextPrivateKeySecretName = nil
	if o.keySecret != "" {
		s.NextPrivateKeySecretName = &o.keySecret
	}

	switch {
	case o.trigger == nil && failedAsItStands(crt):
		// A renewal by hand is not tried again, but its failure stays on show.
	case o.trigger == nil:
		s.LastFailureTime, s.FailedIssuanceAttempts = nil, nil
		certstatus.Remove(s.CertificateStatus, cmapi.CertificateConditionIssuing)
	case o.failure != nil:
		if o.counted || before.Status != cmmeta.ConditionFalse || s.LastFailureTime == nil {
			s.LastFailureTime, s.FailedIssuanceAttempts = &metav1.Time{Time: s.now}, new(ptr.Deref(s.FailedIssuanceAttempts, 0)+1)
		}
		s.set(cmapi.CertificateConditionIssuing, cmmeta.ConditionFalse, o.failure)
	case o.transientErr != nil:
		s.set(cmapi.CertificateConditionIssuing, cmmeta.ConditionTrue, &problem.Problem{Reason: o.trigger.Reason, Message: o.transientErr.Message})
	case pending:
	case o.trigger.Reason != reasonCAChanged || o.keySecret != "":
		// Issuing=True would outlast a change of CA that is then undone.
		s.set(cmapi.CertificateConditionIssuing, cmmeta.ConditionTrue, o.trigger)
	}
}

func (s statusBuilder) set(kind cmapi.CertificateConditionType, status cmmeta.ConditionStatus, why *problem.Problem) {
	certstatus.Set(s.CertificateStatus, cmapi.CertificateCondition{
		Type: kind, Status: status, Reason: why.Reason, Message: why.Message, ObservedGeneration: s.generation,
	}, s.now)
}
