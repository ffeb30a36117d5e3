package pki

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Chain is a certificate followed by its issuers, as far as they are known.
// It is never empty.
type Chain Certificates

// Leaf is the chain's first certificate.
func (c Chain) Leaf() *x509.Certificate { return c[0] }

// Root is the chain's last certificate: the root if that is known, else the
// top intermediate, else the leaf.
func (c Chain) Root() *x509.Certificate { return c[len(c)-1] }

// Presented is what a server sends: the chain without a self-signed root.
func (c Chain) Presented() Certificates {
	if len(c) > 1 && SelfSigned(c.Root()) {
		return Certificates(c[:len(c)-1])
	}
	return Certificates(c)
}

// SelfSigned reports whether the chain is one self-signed certificate. c may be nil.
func (c Chain) SelfSigned() bool { return len(c) == 1 && SelfSigned(c.Leaf()) }

// Reaches reports whether any part of the chain is among anchors.
func (c Chain) Reaches(anchors Certificates) bool { return slices.ContainsFunc(c, anchors.Contains) }

// Start is when the last of the chain's certificates becomes valid.
func (c Chain) Start() time.Time {
	return slices.MaxFunc(c, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) }).NotBefore
}

// End is when the first of the chain's certificates expires.
func (c Chain) End() time.Time { return Certificates(c).FirstToExpire().NotAfter }

// Over returns the chain of a leaf that c's first certificate issued.
func (c Chain) Over(leaf *x509.Certificate) Chain { return append(Chain{leaf}, c...) }

// CheckDates returns an error if any part of the chain has expired, or starts
// later than a skewed clock explains.
func (c Chain) CheckDates(now time.Time) error {
	for i, cert := range c {
		what := "the certificate"
		if i > 0 {
			what = fmt.Sprintf("its CA certificate %q", cert.Subject)
		}
		if Expired(cert, now) {
			return fmt.Errorf("%s expired at %s", what, cert.NotAfter.UTC().Format(time.RFC3339))
		}
		if cert.NotBefore.After(now.Add(ClockSkew)) {
			return fmt.Errorf("%s is not valid before %s", what, cert.NotBefore.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// KeyPair is a private key and the chain that certifies it.
type KeyPair struct {
	Key   crypto.Signer
	Chain Chain
}

// ErrKeyMismatch is the error for a key that no certificate belongs to.
var ErrKeyMismatch = errors.New("the private key does not belong to the certificate")

// ParsePaths reads a TLS Secret's key and certificates, given what is sound in its ca.crt. The leaf
// is the certificate that matches the key, wherever it stands in certPEM. Blocks in another format
// are left for the caller to report, once the leaf is found.
func ParsePaths(keyPEM, certPEM []byte, cas Certificates) (crypto.Signer, Paths, error) {
	key, err := ParseKey(keyPEM)
	if err != nil {
		return nil, nil, fmt.Errorf("tls.key: %w", err)
	}
	certs, err := ParseCertificates(certPEM)
	i := slices.IndexFunc(certs, func(cert *x509.Certificate) bool { return KeyMatches(key, cert.PublicKey) })
	if _, foreign := errors.AsType[formatError](err); err != nil && (!foreign || i < 0) {
		return nil, nil, fmt.Errorf("tls.crt: %w", err)
	}
	if i < 0 {
		return nil, nil, ErrKeyMismatch
	}
	starts := certs.Without(func(cert *x509.Certificate) bool { return !twins(cert, certs[i]) || cert.IsCA != certs[i].IsCA })
	paths, err := FindPaths(starts, certs, cas)
	if err != nil {
		return nil, nil, fmt.Errorf("tls.crt: %w", err)
	}
	return key, paths, nil
}

// KeyMatches reports whether public is key's public half.
func KeyMatches(key crypto.Signer, public crypto.PublicKey) bool {
	own, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && own.Equal(public)
}
