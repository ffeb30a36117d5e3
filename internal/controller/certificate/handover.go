package certificate

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// successor returns the content that is to replace the Secret's, or nil if none is due
// or known yet. It is the candidate c with an issuance record or, if the issuing CA was
// renewed with the same key, the present leaf on that CA's new chain.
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

// rotationTo returns the Secret's state as the input to rotation.Advance. successor may
// be nil.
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
	// The old root is not kept as a previous root if the current chain does not lead to
	// it, if another writer put that chain there, or if the successor's chain includes it,
	// as when a former root becomes an intermediate.
	h.ForgetOld = !current.Anchored || overwritten || successor != nil && slices.ContainsFunc(successor.Chain, current.Root.Equal)
	if !h.SkipTrust {
		h.PublishedAt, h.OldChainEnd = current.History.PendingSince(next), current.Chain.End()
		movesAlone := overwritten || in.trigger != nil && in.trigger.kind == issuerOrOwnerChanged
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
	// A reader that holds a root also accepts chains under a renewal of that root with the
	// same name and key.
	sameKey := current.Anchored && !current.SelfSigned && (successor == nil || !successor.SelfSigned) && pki.SignedBy(next, current.Root)
	return !sameKey
}
