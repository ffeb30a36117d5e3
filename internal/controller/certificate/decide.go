package certificate

import (
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/tlssecret"
)

// advance is how far the Secret's rotation can go in this pass.
type advance struct {
	rotation.Result
	// successor is what the Secret gets if the Result is Switched.
	successor *tlssecret.Content
}

// plan is what to write and to show.
type plan struct {
	phase phase
	// content is what the Secret should hold now, or nil to leave it alone.
	content *tlssecret.Content
	// issues tells that content has a new certificate.
	issues bool
	// step is the rotation's result, to be reported once content is written.
	step rotation.Result
	wake time.Time
}

// mayIssue reports whether it is time to get a new certificate. Under an issuing CA the
// next root is known in advance, so signing waits until Trust is over, and the new leaf
// spends none of its lifetime unused.
func mayIssue(in inputs, p advance) bool { return in.trigger != nil && !p.InTrust() }

// decide names the phase, and works out what the Secret should hold in it.
func decide(in inputs, a attempt, p advance) plan {
	out := plan{phase: phaseOf(in, a, p.Result), wake: a.retry}
	if in.ca != nil {
		out.wake = schedule.Earliest(out.wake, in.ca.Until)
	}
	if out.phase != phaseSwitching && in.current.Chain == nil {
		return out // a Secret with no certificate gets no root history
	}
	out.step, out.wake = p.Result, schedule.Earliest(out.wake, p.Wake)

	c := in.current
	switch out.phase {
	case phaseSwitching:
		c, out.issues = *p.successor, in.trigger != nil
	case phaseQueued:
		out.step.Waiting = &rotation.Wait{Step: rotation.Switch, Root: c.Chain.Root(), Until: a.queuedUntil, Limit: rotation.ByPace}
		out.wake = schedule.Earliest(out.wake, a.queuedUntil)
	}
	switch {
	case out.issues:
	case !in.mismatch:
		c = adopted(c, in.crt)
	case p.History.Annotation() == c.History.Annotation():
		return out // a Secret that does not match is touched only to publish its next root
	default:
		c.Certificate = in.crt.Name // the injector takes roots only from a Secret that names its Certificate
	}
	c = c.WithHistory(p.History, in.ca != nil)
	out.content = &c

	renewal, _ := renewalTime(c, &in.crt.Spec)
	for _, t := range []time.Time{renewal, c.Chain.End()} {
		if t.After(in.now) {
			out.wake = schedule.Earliest(out.wake, t)
		}
	}
	return out
}

// adopted marks content that matches the spec as crt's. A certificate that was
// found in place gets an issuance record, so that later edits of the spec are noticed.
func adopted(c tlssecret.Content, crt *cmapi.Certificate) tlssecret.Content {
	c.Certificate, c.Issuer = crt.Name, crt.Spec.IssuerRef
	if c.CurrentIssuance() == nil {
		c.Issuance = &tlssecret.Issuance{Serial: pki.Serial(c.Leaf()), Revision: revisionOf(c, crt), SpecDigest: specDigest(&crt.Spec)}
	}
	return c
}
