package tlssecret

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// HandoverTo describes the move from c's chain to one under the root next. Either next or
// that chain is nil if it is not known yet. distrusted is as the Secret will store it.
func (c Content) HandoverTo(next *x509.Certificate, chain pki.Chain, distrusted rotation.DistrustedRoots, now time.Time) *rotation.Handover {
	end := c.trustedUntil(distrusted)
	h := &rotation.Handover{
		Old: c.Root, Next: next, OldOwnCA: c.IsRootCA(), SkipTrust: !now.Before(end) || !c.readersMayReject(next, chain),
		// The old root is not kept as a previous root if the current chain does not lead to it,
		// or if the next chain includes it, as when a former root becomes an intermediate.
		ForgetOld: !c.Anchored || slices.ContainsFunc(chain, c.Root.Equal),
	}
	if !h.SkipTrust {
		h.PublishedAt, h.OldChainEnd = c.History.PendingSince(next), end
	}
	return h
}

// trustedUntil is when readers stop accepting c's certificate, or zero if none does. One
// whose root is distrusted still works if it has a path to another root in ca.crt, as when
// its CA was renewed with the same key and only the renewal is distrusted.
func (c Content) trustedUntil(distrusted rotation.DistrustedRoots) (end time.Time) {
	if c.Chain != nil && !distrusted.Has(c.Root) {
		return c.Chain.End()
	}
	for _, path := range c.Paths {
		if root := path.Root(); c.CAs.Contains(root) && !distrusted.Has(root) && path.End().After(end) {
			end = path.End()
		}
	}
	return end
}

// readersMayReject reports whether a reader that accepts c's chain could reject the next
// one, and there is a root to give it.
func (c Content) readersMayReject(next *x509.Certificate, chain pki.Chain) bool {
	if next == nil || next.Equal(c.Root) || chain != nil && chain.Presented().Equal(c.Chain.Presented()) {
		return false
	}
	// A reader that holds a root also accepts chains under a renewal of that root with the
	// same name, key and key identifier.
	sameKey := c.Anchored && !c.SelfSigned && !chain.SelfSigned() && pki.Renews(next, c.Root)
	return !sameKey
}
