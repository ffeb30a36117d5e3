package tlssecret

import (
	"crypto"
	"crypto/x509"
	"errors"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// ErrMissing is the Err of a Secret that does not exist.
var ErrMissing = errors.New("the Secret does not exist")

// Content is what a TLS Secret holds, or is about to.
type Content struct {
	// Files are re-encoded where a strict PEM parser would misread them.
	Files
	// Err says why the files are no key pair. If it is set, Chain is nil.
	Err   error
	Chain pki.Chain
	// Key is set whenever tls.key can be read, since rotationPolicy Never wants
	// it even if the certificate is lost.
	Key        crypto.Signer
	SelfSigned bool

	// CAs is ca.crt. Root is the Secret's own root: the top of Chain if the leaf is
	// self-signed or ca.crt holds that top, and then Anchored is true. Otherwise Root is
	// the first entry of ca.crt, or nil, and Chain does not lead to it.
	CAs      pki.Certificates
	Root     *x509.Certificate
	Anchored bool

	// Certificate and Issuer name what the certificate was issued for, and by.
	Certificate string
	Issuer      cmmeta.IssuerReference
	// Issuance is nil if certlet has never written the Secret for a Certificate.
	Issuance *Issuance
	History  rotation.RootHistory
}

// Read takes nil for a Secret that does not exist.
func Read(secret *corev1.Secret) Content {
	if secret == nil {
		return Content{Err: ErrMissing}
	}
	c := Parse(FilesOf(secret))
	c.Certificate, c.Issuer = CertificateOf(secret), IssuerOf(secret)
	c.Issuance, c.History = parseIssuance(secret.Annotations[certletv1.IssuanceAnnotation]), HistoryOf(secret)
	return c
}

// Parse reads files that are not in a Secret yet, such as an issuer's answer.
func Parse(f Files) Content {
	pair, err := pki.ParseKeyPair(f.KeyPEM, f.CertPEM, f.CAPEM)
	if err != nil {
		key, _ := f.PrivateKey()
		return Content{Files: f, Err: err, Key: key}
	}
	c := Content{
		// Ready must mean that a server can load the files, and servers parse PEM more
		// strictly than certlet does.
		Files: Files{KeyPEM: pki.MendKey(f.KeyPEM), CertPEM: pair.Chain.Mend(f.CertPEM), CAPEM: pki.MendBundle(f.CAPEM)},
		Key:   pair.Key, Chain: pair.Chain,
		SelfSigned: len(pair.Chain) == 1 && pki.SelfSigned(pair.Chain.Leaf()),
	}
	c.CAs, _ = f.Roots()
	if top := c.Chain.Root(); c.SelfSigned || c.CAs.Contains(top) {
		c.Root, c.Anchored = top, true
	} else if len(c.CAs) > 0 {
		c.Root = c.CAs[0]
	}
	return c
}

// Leaf is the certificate that the Secret can serve, or nil if it is damaged.
func (c Content) Leaf() *x509.Certificate {
	if c.Chain == nil {
		return nil
	}
	return c.Chain.Leaf()
}

// CurrentIssuance returns Issuance if its serial is that of the present leaf, and
// otherwise nil.
func (c Content) CurrentIssuance() *Issuance {
	if c.Issuance == nil || c.Chain == nil || c.Issuance.Serial != pki.Serial(c.Chain.Leaf()) {
		return nil
	}
	return c.Issuance
}

// Under reports whether the chain is the one that ca gives its leaves.
func (c Content) Under(ca pki.Chain) bool {
	return c.Anchored && len(c.Chain) > len(ca) && pki.Certificates(c.Chain[1:1+len(ca)]).Equal(pki.Certificates(ca))
}

// OnChain returns the same leaf on the chain of ca, whose key must have signed it.
func (c Content) OnChain(ca pki.Chain) Content {
	c.Chain = ca.Over(c.Chain.Leaf())
	c.CertPEM, c.Root, c.Anchored, c.SelfSigned = c.Chain.Presented().PEM(), c.Chain.Root(), true, false
	return c
}

// WithHistory returns the content with this root history, and with ca.crt rebuilt from
// it. underCA is false for a third party's certificate, whose ca.crt is left as it came.
func (c Content) WithHistory(history rotation.RootHistory, underCA bool) Content {
	c.History = history
	switch {
	case c.SelfSigned:
		c.CAs = pki.Certificates{c.Root}
	case underCA && c.Root != nil:
		c.CAs = history.CA(c.Root)
	default:
		return c
	}
	c.CAPEM = c.CAs.PEM()
	return c
}
