package certificate

import (
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// outcome is the result of a pass, from which the status is built.
type outcome struct {
	phase phase
	// current is what the Secret holds now. It is nil if that is not the Certificate's.
	current *tlssecret.Content
	// trigger is set while an issuance is due and not stored.
	trigger *trigger
	attempt
	waiting *rotation.Wait
	// shown is what the status is to show of waiting, and of the steps that have ended.
	shown progress.Status

	// configErr is why the Certificate is blocked, or waits for its issuer.
	configErr *problem.Problem
	// transientErr delays an issuance or some other write, and ends no attempt.
	transientErr *problem.Problem

	// distrusts are those that hold for the Secret, whether it records them or not.
	distrusts rotation.Distrusts
	// caveats are shown in the Ready condition, and get a Warning when that or the certificate changes.
	caveats []caveat
	// These problems leave the present certificate working.
	requestFault, hastySchedule, renewalRefusal *problem.Problem
}

// failedWith returns the outcome with err, which may be nil, as its transientErr. A Problem
// is only shown, and any other error is retried as well. stable is Pass.StableMessage.
func (o *outcome) failedWith(err error, stable func(*problem.Problem) *problem.Problem) (*outcome, error) {
	if o == nil || endsPass(err) {
		return nil, err
	}
	if o.transientErr = problem.From(err); o.transientErr != nil || err == nil {
		return o, nil
	}
	o.transientErr = stable(problem.New("WriteFailed", "%v. certlet keeps trying", err))
	return o, err
}

// problems lists all that is worth a Warning. Entries may be nil.
func (o *outcome) problems(crt *cmapi.Certificate, now time.Time) []*problem.Problem {
	var chain pki.Chain
	if o.current != nil {
		chain = o.current.Chain
	}
	return []*problem.Problem{
		o.configErr, o.issuanceErr, o.transientErr, o.distrustedRoot(), o.waiting.Fault(crt.Namespace, now),
		rotation.DistrustAnnotationIn(crt.Annotations).Fault(o.distrusts, chain), o.requestFault, o.hastySchedule, o.renewalRefusal,
	}
}

// distrustedRoot reports a certificate that is left under a distrusted root, or is nil.
func (o *outcome) distrustedRoot() *problem.Problem {
	if o.current == nil || !o.distrusts.Distrusted.Has(o.current.Root) {
		return nil
	}
	return problem.New(reasonDistrusted, "The certificate cannot be used: its root %s is distrusted", pki.ShortFingerprint(o.current.Root))
}
