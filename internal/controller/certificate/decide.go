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
type situation struct {
	crt  *cmapi.Certificate
	held content
	// offer is nil unless the issuer is a CA whose keys certlet has.
	offer *rotation.Offer
	// candidate is a new certificate that has passed checkFit, if one is at hand.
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
func decide(s situation, now time.Time) plan {
	s.held = s.settled(now)
	flaw := flawIn(s.held, s.crt)
	p := plan{trigger: cmp.Or(flaw, s.due(now))}

	next := s.successor(p.trigger)
	var root *x509.Certificate
	if next != nil {
		root = next.root
	} else if s.offer != nil {
		root = s.offer.Chain.Root()
	}
	ledger := s.held.ledger.Follow(s.held.root, root, s.offer, now)

	moving := p.trigger != nil || next != nil
	if moving && s.needsTrust(next, root, ledger, now) {
		wait := s.timing.AwaitTrust(s.handover(root, flaw, now), s.survey)
		if moving = p.follow(wait, now); moving && len(wait.Stragglers) == 0 && !s.held.ledger.IsPending(root) {
			p.ended = nil // nobody had to be told
		} else if !moving && !s.held.ledger.IsPending(root) {
			p.published = root
		}
	}

	c := s.held
	switch {
	case moving && next != nil:
		c, p.issued = s.stamped(*next, p.trigger), p.trigger != nil
		ledger = ledger.Switched(s.outgoing(c), c.root, now)
	case moving:
		// The step has not ended until there is something to switch to.
		p.wantsCandidate, p.ended = true, nil
	}
	if c.chain == nil {
		return p
	}

	var waits []rotation.Wait
	ledger, waits = ledger.Retire(rotation.CondemnedBy(s.crt.Annotations), s.timing, s.survey, now)
	for _, wait := range waits {
		p.follow(wait, now)
	}
	ledger, p.dropped = ledger.Capped()

	switch {
	case p.issued:
	case flaw == nil:
		c = s.adopted(c)
	case ledger.Annotation() == s.held.ledger.Annotation():
		return p // a flawed Secret is touched only to prepare its replacement
	default:
		c.owner = s.crt.Name // or no target would follow it
	}
	c = c.withLedger(ledger, s.offer != nil)
	renewal, _ := renewalTime(c, &s.crt.Spec)
	for _, t := range []time.Time{renewal, c.chain.End(), ledger.NextExpiry()} {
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
func (s situation) settled(now time.Time) content {
	c := s.held
	if s.offer == nil || c.chain == nil {
		return c
	}
	if c.under(s.offer.Chain) {
		// An old root in ca.crt can lead the chain on past the CA's own end.
		c.chain, c.root = c.chain[:1+len(s.offer.Chain)], s.offer.Chain.Root()
	}
	if c.record == nil && c.anchored && !c.selfSigned {
		// cert-manager wrote it, and ca.crt is the only ledger that it keeps.
		for _, root := range c.cas {
			c.ledger = c.ledger.Switched(root, c.root, now)
		}
	}
	return c
}

// due says why a certificate with no flaw is to be replaced, or is nil.
func (s situation) due(now time.Time) *problem.Problem {
	c := s.held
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
	if s.offer != nil && s.crt.Annotations[certletv1.FollowCAAnnotation] != "false" {
		return problem.New(reasonCAChanged, "The issuer signs with another CA now")
	}
	if !renewal.IsZero() && !pki.Expired(c.chain.Leaf(), now) && !now.Before(c.chain.End()) {
		return problem.New(reasonExpired, "The certificate's CA has expired")
	}
	return nil
}

// distrusted reports whether the held root is to go, and a new certificate
// would be under another.
func (s situation) distrusted() bool {
	c := s.held
	if s.offer == nil {
		return c.selfSigned && rotation.CondemnedBy(s.crt.Annotations).Has(c.root)
	}
	return !s.stillSigned() && (s.offer.Condemned.Has(c.root) || s.offer.Ledger.Distrusted.Has(c.root))
}

// stillSigned reports whether the CA's present key signed the held leaf.
func (s situation) stillSigned() bool {
	return s.offer != nil && (s.held.under(s.offer.Chain) || pki.SignedBy(s.held.chain.Leaf(), s.offer.Chain.Leaf()))
}

// successor is what is to take the held content's place, if it is known. When
// a CA is renewed with its key, that is the same leaf on the new chain.
func (s situation) successor(trigger *problem.Problem) *content {
	switch {
	case trigger != nil && s.candidate != nil:
		return &s.candidate.content
	case trigger != nil || !s.stillSigned() || s.held.under(s.offer.Chain):
		return nil
	}
	c := s.held
	c.chain = s.offer.Chain.Over(c.chain.Leaf())
	c.certPEM, c.root, c.anchored, c.selfSigned = c.chain.Presented().PEM(), c.chain.Root(), true, false
	return &c
}

// needsTrust reports whether a reader of the held content could reject its
// successor, which is under root and may not be signed yet.
func (s situation) needsTrust(next *content, root *x509.Certificate, ledger rotation.Ledger, now time.Time) bool {
	held := s.held
	works := held.chain != nil && !held.temporary() && now.Before(held.chain.End()) && !ledger.Distrusted.Has(held.root)
	if !works || root == nil || root.Equal(held.root) {
		return false
	}
	if next != nil && next.chain.Presented().Equal(held.chain.Presented()) {
		return false
	}
	// A root that was renewed with its key vouches for the same certificates.
	sameKey := held.anchored && !held.selfSigned && (next == nil || !next.selfSigned) && pki.SignedBy(root, held.root)
	return !sameKey
}

func (s situation) handover(root *x509.Certificate, flaw *problem.Problem, now time.Time) rotation.Handover {
	h := rotation.Handover{Old: s.held.root, Next: root, Published: s.held.ledger.PendingSince(root, now), End: s.held.chain.End()}
	// When the CA changed, its other leaves are moving too. When this Secret
	// changes hands it moves alone, and the user is waiting.
	alone := s.held.overwritten(s.crt) || flaw != nil && (flaw.Reason == reasonIncorrectIssuer || flaw.Reason == reasonIncorrectCertificate)
	if s.offer != nil && s.held.anchored && !s.held.selfSigned && !alone {
		h.Peers, h.Settle = true, s.offer.Settle
	}
	return h
}

// outgoing is the root to remember when next takes over, or nil.
func (s situation) outgoing(next content) *x509.Certificate {
	if !s.held.anchored || s.held.overwritten(s.crt) || slices.ContainsFunc(next.chain, s.held.root.Equal) {
		return nil
	}
	return s.held.root
}

// stamped marks a successor as crt's, and as a new revision if it is one.
func (s situation) stamped(next content, trigger *problem.Problem) content {
	if trigger == nil {
		return next
	}
	next.owner, next.issuer = s.crt.Name, s.crt.Spec.IssuerRef
	next.record = &record{
		Serial: pki.Serial(next.chain.Leaf()), Revision: s.held.revision(s.crt) + 1,
		Asked: askedFor(&s.crt.Spec), Signed: s.candidate.signed.UTC().Truncate(time.Second),
	}
	return next
}

// adopted marks flawless content as crt's. One found with no record gets one,
// so that later edits of the spec are noticed.
func (s situation) adopted(c content) content {
	c.owner, c.issuer = s.crt.Name, s.crt.Spec.IssuerRef
	if c.recorded() == nil {
		c.record = &record{Serial: pki.Serial(c.chain.Leaf()), Revision: c.revision(s.crt), Asked: askedFor(&s.crt.Spec)}
	}
	return c
}
