package tlssecret

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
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
	// Paths are all the chains that the files allow, of which Chain is one.
	Paths pki.Paths
	// given is tls.crt as it came.
	given []byte
	// Unread names a part of tls.crt or ca.crt that is left out of Paths, or is nil.
	Unread error
	// Key is set whenever tls.key can be read, since rotationPolicy Never wants
	// it even if the certificate is lost.
	Key        crypto.Signer
	SelfSigned bool

	// CAs is ca.crt. Root is the Secret's own root: the top of Chain if the leaf is
	// self-signed or ca.crt holds that top, or did until it was distrusted,
	// and then Anchored is true. Otherwise Root is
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
	history := HistoryOf(secret)
	c := Parse(FilesOf(secret))
	c.Certificate, c.Issuer = CertificateOf(secret), IssuerOf(secret)
	c.Issuance, c.History = IssuanceOf(secret), history
	if c.Issuance != nil && (issuerref.IsCertlet(c.Issuer) || issuerref.IsCertManager(c.Issuer)) {
		c = c.UnderFirstRoot()
	}
	return c.anchoredAt(history.Own)
}

// UnderFirstRoot is for a ca.crt that certlet has written, with the leaf's own root first. A
// previous root with the same key gives another path, which may even last longer.
func (c Content) UnderFirstRoot() Content {
	if len(c.Paths) < 2 || len(c.CAs) == 0 {
		return c
	}
	c.Paths = c.Paths.Preferring(c.CAs[0])
	return c.along(c.Paths[0])
}

// At returns the content on the best of its paths that works at now.
func (c Content) At(now time.Time) Content {
	if len(c.Paths) < 2 {
		return c
	}
	return c.along(c.Paths.At(now))
}

func (c Content) along(chain pki.Chain) Content {
	c.Chain, c.CertPEM = chain, chain.Mend(c.given)
	if len(c.Paths) > 1 {
		c.CertPEM = chain.Order(c.given) // of two twins, OpenSSL tries only the first
	}
	c.SelfSigned = chain.SelfSigned()
	c.Root, c.Anchored = nil, c.SelfSigned || c.CAs.Contains(chain.Root())
	if c.Anchored {
		c.Root = chain.Root()
	} else if len(c.CAs) > 0 {
		c.Root = c.CAs[0]
	}
	return c
}

// anchoredAt completes the chain with a distrusted root that has left ca.crt, given as DER.
func (c Content) anchoredAt(der []byte) Content {
	if len(der) == 0 || c.Chain == nil || c.Anchored {
		return c
	}
	root, err := x509.ParseCertificate(der)
	if err != nil {
		return c
	}
	if paths, err := pki.FindPaths(pki.Certificates{c.Leaf()}, c.Certificates(), pki.Certificates{root}); err == nil && paths[0].Root().Equal(root) {
		c.Chain, c.Paths, c.Root, c.Anchored = paths[0], paths[:1], root, true
	}
	return c
}

// Parse reads files that are not in a Secret yet, such as an issuer's answer.
func Parse(f Files) Content {
	cas, unread := f.Roots()
	key, paths, err := pki.ParsePaths(f.KeyPEM, f.CertPEM, cas)
	if err != nil {
		key, _ := f.PrivateKey()
		return Content{Files: f, Err: err, Key: key, CAs: cas}
	}
	// Ready must mean that a server can load the files, and servers parse PEM more
	// strictly than certlet does.
	c := Content{Files: Files{KeyPEM: pki.MendKey(f.KeyPEM), CAPEM: pki.MendBundle(f.CAPEM)}, given: f.CertPEM, Key: key, Paths: paths, CAs: cas}
	if unread != nil && !errors.Is(unread, pki.ErrEmpty) {
		c.Unread = fmt.Errorf("ca.crt: %w", unread)
	} else if foreign := pki.ForeignBlock(f.CertPEM); foreign != nil {
		c.Unread = fmt.Errorf("tls.crt: %w", foreign)
	}
	return c.along(paths[0])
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
func (c Content) OnChain(ca *rotation.IssuingCA) Content {
	c.Chain = ca.Chain.Over(c.Chain.Leaf())
	c.Paths, c.CertPEM = pki.Paths{c.Chain}, ca.Presented(c.Chain.Leaf()).PEM()
	c.Root, c.Anchored, c.SelfSigned = c.Chain.Root(), true, false
	return c
}

// Presents reports whether tls.crt holds ca's chain and cross-certificates, and leads nowhere else.
func (c Content) Presents(ca *rotation.IssuingCA) bool {
	if under := c.Under(ca.Chain); !under || len(ca.Cross) == 0 && len(c.Paths) == 1 {
		return under
	}
	sent, wanted := c.Certificates(), ca.Presented(c.Leaf())
	stale := func(cert *x509.Certificate) bool {
		return sent.Contains(cert) && !wanted.Contains(cert) && !pki.SelfSigned(cert)
	}
	return len(wanted.Without(sent.Contains)) == 0 && !slices.ContainsFunc(slices.Concat(c.Paths...), stale)
}

// WithHistory returns the content with this root history, and with ca.crt rebuilt from
// it. underCA is false for a third party's certificate, whose ca.crt is left as it came
// but for distrusted roots. Those leave ca.crt even if the certificate is under one.
func (c Content) WithHistory(history rotation.RootHistory, underCA bool) Content {
	c.History = history
	c.History.Own = nil
	if c.Anchored && !c.SelfSigned && history.Distrusted.Has(c.Root) {
		c.History.Own = c.Root.Raw
	}
	switch {
	case c.SelfSigned:
		c.CAs = pki.Certificates{c.Root}
	case underCA && c.Root != nil:
		c.CAs = history.CA(c.Root)
	case !slices.ContainsFunc(c.CAs, history.Distrusted.Has):
		return c
	}
	c.CAs = history.Distrusted.Remove(c.CAs)
	c.CAPEM, c.Unread = c.CAs.PEM(), nil
	return c
}

// IsRootCA reports whether the certificate is a self-signed CA.
func (c Content) IsRootCA() bool { return c.SelfSigned && c.Root.IsCA }

// Announces reports whether a distrust of root is this Secret's to announce: it has held
// root as its CA or, where that record is lost, it holds a root CA of the same name.
func (c Content) Announces(root *x509.Certificate) bool {
	return c.History.WasOwnCA(root) || c.IsRootCA() && bytes.Equal(root.RawSubject, c.Root.RawSubject)
}

// rootAnnotations has the annotations that come from the root history, as "" where one is to be absent.
func (c Content) rootAnnotations() map[string]string {
	return map[string]string{
		certletv1.RootsAnnotation:        c.History.Annotation(),
		certletv1.AnnouncementAnnotation: c.History.Distrusts().Announced().Announcement(c.Root).Annotation(),
	}
}
