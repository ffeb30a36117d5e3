package certificate

import (
	"cmp"
	"crypto/x509"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
)

// situation is all that a decision about one Certificate rests on.
type inputs struct {
	crt     *cmapi.Certificate
	current content
	// offer is nil unless the issuer is a CA whose keys certlet has.
	ca *rotation.IssuingCA
	// candidate is a new certificate that has passed validateIssued, if one is at hand.
	candidate *candidate
	timing    rotation.Timing
	survey    rotation.Survey
}

// candidate is a certificate that is signed but not yet stored.
type candidate struct {
	content
	signed time.Time
}

// plan is what to do about a situation.
type plan struct {
	// trigger says why a new certificate is due, or is nil.
	trigger *problem.Problem
	// wantsCandidate asks for the decision to be made again with one.
	wantsCandidate bool
	// content is what the Secret should hold now, or nil to leave it alone.
	content *content
	issued  bool

	// published is a root whose Trust step this plan begins.
	published *x509.Certificate
	// ended are the steps that this plan completes, and waiting is the one in
	// progress, if any.
	ended   []rotation.Wait
	waiting *rotation.Wait
	dropped int
	wake    time.Time
}

// decide is the whole life cycle of a certificate, as a pure function.
func decide(s inputs, now time.Time) plan {
	s.current = s.settled(now)
	mismatch := specMismatch(s.current, s.crt)
	p := plan{trigger: cmp.Or(mismatch, s.due(now))}

	next := s.successor(p.trigger)
	var root *x509.Certificate
	if next != nil {
		root = next.root
	} else if s.ca != nil {
		root = s.ca.Chain.Root()
	}
	history := s.current.history.Expecting(s.current.root, root, s.ca, now)

	moving := p.trigger != nil || next != nil
	if moving && s.needsTrust(next, root, history, now) {
		wait := s.timing.AwaitTrust(s.handover(root, mismatch, now), s.survey)
		if moving = p.follow(wait, now); moving && len(wait.Stragglers) == 0 && !s.current.history.IsPending(root) {
			p.ended = nil // nobody had to be told
		} else if !moving && !s.current.history.IsPending(root) {
			p.published = root
		}
	}

	c := s.current
	switch {
	case moving && next != nil:
		c, p.issued = s.stamped(*next, p.trigger), p.trigger != nil
		history = history.Switched(s.outgoing(c), c.root, now)
	case moving:
		// The step has not ended until there is something to switch to.
		p.wantsCandidate, p.ended = true, nil
	}
	if c.chain == nil {
		return p
	}

	var waits []rotation.Wait
	history, waits = history.Retire(rotation.DistrustRequestsIn(s.crt.Annotations), s.timing, s.survey, now)
	for _, wait := range waits {
		p.follow(wait, now)
	}
	history, p.dropped = history.Capped()

	switch {
	case p.issued:
	case mismatch == nil:
		c = s.adopted(c)
	case history.Annotation() == s.current.history.Annotation():
		return p // a flawed Secret is touched only to prepare its replacement
	default:
		c.owner = s.crt.Name // or no target would follow it
	}
	c = c.withHistory(history, s.ca != nil)
	renewal, _ := renewalTime(c, &s.crt.Spec)
	for _, t := range []time.Time{renewal, c.chain.End(), history.NextExpiry()} {
		if t.After(now) {
			p.wake = schedule.Earliest(p.wake, t)
		}
	}
	p.content = &c
	return p
}

// follow notes a wait, and reports whether it is over.
func (p *plan) follow(wait rotation.Wait, now time.Time) bool {
	if wait.Over(now) {
		p.ended = append(p.ended, wait)
		return true
	}
	if p.waiting == nil {
		p.waiting = &wait
	}
	p.wake = schedule.Earliest(p.wake, wait.Recheck(now))
	return false
}

// settled reads the held content in the light of the offer.
func (s inputs) settled(now time.Time) content {
	c := s.current
	if s.ca == nil || c.chain == nil {
		return c
	}
	if c.under(s.ca.Chain) {
		// An old root in ca.crt can lead the chain on past the CA's own end.
		c.chain, c.root = c.chain[:1+len(s.ca.Chain)], s.ca.Chain.Root()
	}
	if c.record == nil && c.anchored && !c.selfSigned {
		// cert-manager wrote it, and ca.crt is the only root history that it keeps.
		for _, root := range c.cas {
			c.history = c.history.Switched(root, c.root, now)
		}
	}
	return c
}

// due says why a certificate with no flaw is to be replaced, or is nil.
func (s inputs) due(now time.Time) *problem.Problem {
	c := s.current
	if c.chain == nil {
		return nil
	}
	if issuing(s.crt, c) {
		asked := certstatus.Condition(s.crt, cmapi.CertificateConditionIssuing)
		return &problem.Problem{Reason: cmp.Or(asked.Reason, "ManuallyTriggered"), Message: asked.Message}
	}
	if s.distrusted() {
		return problem.New(reasonDistrusted, "Its root %s is distrusted", pki.ShortFingerprint(c.root))
	}
	renewal, _ := renewalTime(c, &s.crt.Spec)
	if !renewal.IsZero() && !now.Before(renewal) {
		return problem.New("Renewing", "Renewing certificate as renewal was scheduled at %s", renewal.UTC().Format(time.RFC3339))
	}
	if s.stillSigned() {
		return nil
	}
	if s.ca != nil && s.crt.Annotations[certletv1.FollowCAAnnotation] != "false" {
		return problem.New(reasonCAChanged, "The issuer signs with another CA now")
	}
	if !renewal.IsZero() && !pki.Expired(c.chain.Leaf(), now) && !now.Before(c.chain.End()) {
		return problem.New(reasonExpired, "The certificate's CA has expired")
	}
	return nil
}

// distrusted reports whether the held root is to go, and a new certificate
// would be under another.
func (s inputs) distrusted() bool {
	c := s.current
	if s.ca == nil {
		return c.selfSigned && rotation.DistrustRequestsIn(s.crt.Annotations).Has(c.root)
	}
	return !s.stillSigned() && (s.ca.Distrust.Has(c.root) || s.ca.History.Distrusted.Has(c.root))
}

// stillSigned reports whether the CA's present key signed the held leaf.
func (s inputs) stillSigned() bool {
	return s.ca != nil && (s.current.under(s.ca.Chain) || pki.SignedBy(s.current.chain.Leaf(), s.ca.Chain.Leaf()))
}

// successor is what is to take the held content's place, if it is known. When
// a CA is renewed with its key, that is the same leaf on the new chain.
func (s inputs) successor(trigger *problem.Problem) *content {
	switch {
	case trigger != nil && s.candidate != nil:
		return &s.candidate.content
	case trigger != nil || !s.stillSigned() || s.current.under(s.ca.Chain):
		return nil
	}
	c := s.current
	c.chain = s.ca.Chain.Over(c.chain.Leaf())
	c.certPEM, c.root, c.anchored, c.selfSigned = c.chain.Presented().PEM(), c.chain.Root(), true, false
	return &c
}

// needsTrust reports whether a reader of the held content could reject its
// successor, which is under root and may not be signed yet.
func (s inputs) needsTrust(next *content, root *x509.Certificate, history rotation.RootHistory, now time.Time) bool {
	current := s.current
	works := current.chain != nil && !current.temporary() && now.Before(current.chain.End()) && !history.Distrusted.Has(current.root)
	if !works || root == nil || root.Equal(current.root) {
		return false
	}
	if next != nil && next.chain.Presented().Equal(current.chain.Presented()) {
		return false
	}
	// A root that was renewed with its key vouches for the same certificates.
	sameKey := current.anchored && !current.selfSigned && (next == nil || !next.selfSigned) && pki.SignedBy(root, current.root)
	return !sameKey
}

func (s inputs) handover(root *x509.Certificate, mismatch *problem.Problem, now time.Time) rotation.Handover {
	h := rotation.Handover{Old: s.current.root, Next: root, Published: s.current.history.PendingSince(root, now), End: s.current.chain.End()}
	// When the CA changed, its other leaves are moving too. When this Secret
	// changes hands it moves alone, and the user is waiting.
	alone := s.current.overwritten(s.crt) || mismatch != nil && (mismatch.Reason == reasonIncorrectIssuer || mismatch.Reason == reasonIncorrectCertificate)
	if s.ca != nil && s.current.anchored && !s.current.selfSigned && !alone {
		h.Peers, h.Settle = true, s.ca.Settle
	}
	return h
}

// outgoing is the root to remember when next takes over, or nil.
func (s inputs) outgoing(next content) *x509.Certificate {
	if !s.current.anchored || s.current.overwritten(s.crt) || slices.ContainsFunc(next.chain, s.current.root.Equal) {
		return nil
	}
	return s.current.root
}

// stamped marks a successor as crt's, and as a new revision if it is one.
func (s inputs) stamped(next content, trigger *problem.Problem) content {
	if trigger == nil {
		return next
	}
	next.owner, next.issuer = s.crt.Name, s.crt.Spec.IssuerRef
	next.record = &record{
		Serial: pki.Serial(next.chain.Leaf()), Revision: s.current.revision(s.crt) + 1,
		Asked: specDigest(&s.crt.Spec), Signed: s.candidate.signed.UTC().Truncate(time.Second),
	}
	return next
}

// adopted marks flawless content as crt's. One found with no record gets one,
// so that later edits of the spec are noticed.
func (s inputs) adopted(c content) content {
	c.owner, c.issuer = s.crt.Name, s.crt.Spec.IssuerRef
	if c.recorded() == nil {
		c.record = &record{Serial: pki.Serial(c.chain.Leaf()), Revision: c.revision(s.crt), Asked: specDigest(&s.crt.Spec)}
	}
	return c
}
