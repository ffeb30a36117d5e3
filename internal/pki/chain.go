package pki

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxSignatureChecks bounds the search for a chain, as crypto/x509 does.
const maxSignatureChecks = 200

// Chain is a certificate followed by its issuers, as far as they are known.
// It is never empty.
type Chain Certificates

// BuildChain looks up leaf's issuers in pool, taking the first that fits. Unrelated
// certificates are left out.
func BuildChain(leaf *x509.Certificate, pool Certificates) (Chain, error) {
	chain, checks := Chain{leaf}, 0
	for top := leaf; !SelfSigned(top); top = chain.Root() {
		i := slices.IndexFunc(pool, func(parent *x509.Certificate) bool {
			if !parent.IsCA || !slices.Equal(top.RawIssuer, parent.RawSubject) || Certificates(chain).Contains(parent) {
				return false
			}
			checks++
			return checks > maxSignatureChecks || SignedBy(top, parent)
		})
		switch {
		case i < 0:
			return chain, nil
		case checks > maxSignatureChecks:
			return nil, fmt.Errorf("more than %d certificates claim to be its issuer", maxSignatureChecks)
		case len(chain) == MaxChainLength:
			return nil, fmt.Errorf("the chain is longer than the limit of %d certificates", MaxChainLength)
		}
		chain = append(chain, pool[i])
	}
	return chain, nil
}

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

// ParseKeyPair reads the three files of a TLS Secret. The leaf is the
// certificate that matches the key, wherever it stands in certPEM. caPEM only
// completes the chain, so it may be absent or damaged.
func ParseKeyPair(keyPEM, certPEM, caPEM []byte) (KeyPair, error) {
	key, err := ParseKey(keyPEM)
	if err != nil {
		return KeyPair{}, fmt.Errorf("tls.key: %w", err)
	}
	certs, err := ParseCertificates(certPEM)
	if err != nil {
		return KeyPair{}, fmt.Errorf("tls.crt: %w", err)
	}
	i := slices.IndexFunc(certs, func(cert *x509.Certificate) bool { return KeyMatches(key, cert.PublicKey) })
	if i < 0 {
		return KeyPair{}, ErrKeyMismatch
	}
	cas, _ := ParseCertificates(caPEM)
	chain, err := BuildChain(certs[i], certs.With(cas...))
	if err != nil {
		return KeyPair{}, fmt.Errorf("tls.crt: %w", err)
	}
	return KeyPair{Key: key, Chain: chain}, nil
}

// KeyMatches reports whether public is key's public half.
func KeyMatches(key crypto.Signer, public crypto.PublicKey) bool {
	own, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && own.Equal(public)
}
