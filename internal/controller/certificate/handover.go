package certificate

import (
	"crypto/x509"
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
	case in.trigger == nil && in.signedByPresentCA() && !in.current.Presents(in.ca):
		return new(in.current.OnChain(in.ca))
	default:
		return nil
	}
}

// rotationTo returns the Secret's state as the input to rotation.Advance. successor may
// be nil, and settle is --trust-settle.
func (in inputs) rotationTo(successor *tlssecret.Content, settle time.Duration) rotation.State {
	current := in.current
	// A CA's root is known before anything is signed. A self-signed certificate's,
	// or a third party's, is known only from the successor.
	var next *x509.Certificate
	var nextChain pki.Chain
	if successor != nil {
		next, nextChain = successor.Root, successor.Chain
	} else if in.ca != nil {
		next = in.ca.Chain.Root()
	}
	state := rotation.State{History: in.history.Expecting(current.Root, next, in.ca, in.now), Own: current.Root}
	if in.trigger == nil && successor == nil {
		return state
	}

	h := current.HandoverTo(next, nextChain, state.History.Distrusted, in.now)
	h.Signed, h.Distrusting, h.Settle = successor != nil, in.distrusting, settle
	h.SkipTrust = h.SkipTrust || isTemporary(current)
	overwritten := wasOverwritten(current, in.crt)
	h.ForgetOld = h.ForgetOld || overwritten
	movesAlone := overwritten || in.trigger != nil && in.trigger.kind == issuerOrOwnerChanged
	if !h.SkipTrust && in.ca != nil && current.Anchored && !current.SelfSigned && !movesAlone {
		h.Shared, h.Settle = true, in.ca.Settle
	}
	state.Handover = h
	return state
}
