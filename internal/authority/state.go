// Package authority is the CA of a certlet issuer: its roots, how they are
// stored in the CA Secret, and when they are replaced. Package signer signs with it.
package authority

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// State is the whole of a certlet issuer's CA, as its CA Secret stores it.
type State struct {
	Signing CA
	// Next is nil unless a rotation is in its Trust step. Its root is not Signing's.
	Next *CA
	// Request is the latest that `certlet ca request` has made.
	Request Request
	// keyless holds all of the root history but the root of Next.
	keyless rotation.RootHistory
	// foreign has the fingerprints of the roots that the issuer has only been under, with no key to them.
	foreign []string
}

// NewState makes a CA with a new signing root and an empty root history.
func NewState(issuer Issuer, now time.Time) (State, error) {
	signing, err := newRoot(issuer, now)
	return State{Signing: signing}, err
}

// CA is a certificate that signs, with its key and its chain.
type CA struct {
	pki.KeyPair
	// Cross are the certificates that lead from the chain to other roots.
	Cross pki.Certificates
	// Supplied tells that it is a copy of the CA in spec.ca. Otherwise it is a root that certlet made.
	Supplied bool
	// since is when its root became the next or the signing root. It is zero for a next
	// root that is not stored yet.
	since time.Time
}

// Cert is the certificate that signs.
func (c CA) Cert() *x509.Certificate { return c.Chain.Leaf() }

// Root is the root of its chain.
func (c CA) Root() *x509.Certificate { return c.Chain.Root() }

// History lists the roots other than the signing one.
func (s State) History() rotation.RootHistory {
	history := s.keyless
	if s.Next != nil {
		history.Pending = append([]rotation.DatedRoot{{Root: s.Next.Root(), Since: s.Next.since}}, history.Pending...)
	}
	return history
}

func (s State) withHistory(history rotation.RootHistory) State {
	history.Pending = slices.DeleteFunc(slices.Clone(history.Pending), func(pending rotation.DatedRoot) bool {
		return pending.Root.Equal(s.Signing.Root()) || s.Next != nil && pending.Root.Equal(s.Next.Root())
	})
	s.keyless = history
	return s
}
