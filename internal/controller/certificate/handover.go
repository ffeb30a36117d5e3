package certificate

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// successor is what is to take the current content's place, or nil if that is not
// known yet. When a CA is renewed with its key, it is the same leaf on the new chain.
func (in inputs) successor(c *candidate) *tlssecret.Content {
	switch {
	case in.trigger != nil && c != nil:
		next := c.Content
		next.Certificate, next.Issuer = in.crt.Name, in.crt.Spec.IssuerRef
		next.Issuance = &tlssecret.Issuance{
			Serial: pki.Serial(next.Leaf()), Revision: revisionOf(in.current, in.crt) + 1,
			SpecDigest: specDigest(&in.crt.Spec), Signed: c.signed.UTC().Truncate(time.Second),
		}
		return &next
	case in.trigger == nil && in.signedByPresentCA() && !in.current.Under(in.ca.Chain):
		return new(in.current.OnChain(in.ca.Chain))
	default:
		return nil
	}
}

// rotationTo puts the Secret in the terms of rotation.Advance. successor may be nil.
func (in inputs) rotationTo(successor *tlssecret.Content) rotation.State {
	current := in.current
	// A CA's root is known before anything is signed. A self-signed certificate's,
	// or a third party's, is known only from the successor.
	var next *x509.Certificate
	if successor != nil {
		next = successor.Root
	} else if in.ca != nil {
		next = in.ca.Chain.Root()
	}
	state := rotation.State{
		History:  current.History.Expecting(current.Root, next, in.ca, in.now),
		Distrust: rotation.DistrustRequestsIn(in.crt.Annotations),
	}
	if in.trigger == nil && successor == nil {
		return state
	}

	overwritten := wasOverwritten(current, in.crt)
	h := &rotation.Handover{Old: current.Root, Next: next, Signed: successor != nil, SkipTrust: !in.needsTrust(successor, next, state.History)}
	// An old root that the new chain passes through is served with it, as an intermediate.
	h.ForgetOld = !current.Anchored || overwritten || successor != nil && slices.ContainsFunc(successor.Chain, current.Root.Equal)
	if !h.SkipTrust {
		h.Published, h.OldChainEnd = current.History.PendingSince(next), current.Chain.End()
		movesAlone := overwritten || in.trigger != nil && in.trigger.kind == changesHands
		if in.ca != nil && current.Anchored && !current.SelfSigned && !movesAlone {
			h.Shared, h.Settle = true, in.ca.Settle
		}
	}
	state.Handover = h
	return state
}

// needsTrust reports whether a reader that accepts the current chain could reject
// one under the root next. successor is nil if that chain is not signed yet.
func (in inputs) needsTrust(successor *tlssecret.Content, next *x509.Certificate, history rotation.RootHistory) bool {
	current := in.current
	works := current.Chain != nil && !isTemporary(current) && in.now.Before(current.Chain.End()) && !history.Distrusted.Has(current.Root)
	if !works || next == nil || next.Equal(current.Root) {
		return false
	}
	if successor != nil && successor.Chain.Presented().Equal(current.Chain.Presented()) {
		return false
	}
	// A root that was renewed with its key vouches for the same certificates.
	sameKey := current.Anchored && !current.SelfSigned && (successor == nil || !successor.SelfSigned) && pki.SignedBy(next, current.Root)
	return !sameKey
}
