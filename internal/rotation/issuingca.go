package rotation

import (
	"crypto/x509"
	"time"

	"github.com/certlet/certlet/internal/pki"
)

// IssuingCA is the CA that signs a Secret's certificate, without its key: all that the
// Secret needs to take part in that CA's rotation.
type IssuingCA struct {
	// Chain leads from the certificate that signs now to its root.
	Chain pki.Chain
	// Cross are the certificates that lead from there to other roots.
	Cross pki.Certificates
	// Until is when Chain or Cross can next change by the passing of time alone.
	Until time.Time
	// History is the CA's root history, which is merged into that of each of its leaves.
	History RootHistory
	// Settle is how long leaves need a new root in ca.crt before it is used.
	Settle time.Duration
}

// Roots lists the CA's trusted roots, the signing one first, or pki.NoRoot if all are distrusted.
func (ca *IssuingCA) Roots() pki.Certificates {
	return ca.History.Distrusted.Remove(ca.History.CA(ca.Chain.Root()))
}

// Presented is what the server of leaf sends.
func (ca *IssuingCA) Presented(leaf *x509.Certificate) pki.Certificates {
	return ca.Chain.Over(leaf).Presented().With(ca.Cross...)
}

// Signed reports whether the CA's present key signed leaf, under its present key identifier.
func (ca *IssuingCA) Signed(leaf *x509.Certificate) bool {
	return pki.SignedBy(leaf, ca.Chain.Leaf()) && pki.Identifies(leaf, ca.Chain.Leaf())
}

// DueStep is a step of its CA's rotation that a Secret has yet to take.
type DueStep struct {
	Step Step
	Why  string
}

// DueStepOf compares a Secret's tls.crt, which starts with its leaf, and its ca.crt with what the CA would issue now. It
// is nil if they are the same.
func (ca *IssuingCA) DueStepOf(presented, caCrt pki.Certificates) *DueStep {
	leaf := presented[0]
	// An intermediate can keep its key and get another certificate, under the same root or another.
	rechained := len(ca.Chain) > 1 && (!presented.Equal(ca.Presented(leaf)) || len(caCrt) > 0 && !caCrt[0].Equal(ca.Chain.Root()))
	if !ca.Signed(leaf) || rechained {
		return &DueStep{Switch, "the issuer signs with root " + pki.ShortFingerprint(ca.Chain.Root()) + " now"}
	}
	wanted := ca.Roots()
	if missing := wanted.Without(caCrt.Contains); len(missing) > 0 {
		return &DueStep{Trust, "ca.crt lacks root " + pki.ShortFingerprint(missing[0])}
	}
	if surplus := caCrt.Without(wanted.Contains); len(surplus) > 0 {
		return &DueStep{Retire, "ca.crt still holds root " + pki.ShortFingerprint(surplus[0])}
	}
	return nil
}
