package certimport

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// certificate is an importsource.Published that has passed every check that needs no
// key.
type certificate struct {
	id    string
	chain pki.Chain
	// unlinked are the source's other intermediates, kept only if the chain reaches no root: a client may find a path
	// through them that certlet cannot see.
	unlinked pki.Certificates
}

// check returns the certificate, or why it must not replace a working one.
func check(p importsource.Published, now time.Time) (certificate, error) {
	malformed := func(part string, err error) (certificate, error) {
		return certificate{}, problem.New(importsource.MalformedCertificate,
			"The %s of %s cannot be read: %v. Check any proxy between certlet and the source, or renew the certificate there.", part, p.ID, err)
	}
	leaves, err := pki.ParseCertificates(p.Leaf)
	if err != nil {
		return malformed("certificate", err)
	}
	issuers, err := pki.ParseCertificates(p.Chain)
	if err != nil && !errors.Is(err, pki.ErrEmpty) {
		return malformed("chain", err)
	}
	paths, err := pki.FindPaths(leaves[:1], issuers, nil)
	if err != nil {
		return malformed("chain", err)
	}
	chain := paths.At(now)

	if err := chain.CheckDates(now); err != nil {
		if now.Before(chain.End()) {
			return certificate{}, problem.New(importsource.NotIssued, "%s is not in force yet: %v. Wait, or correct the node's clock.", p.ID, err)
		}
		return certificate{}, problem.New(importsource.Expired, "%s is out of date: %v. Renew it at its source, or name another certificate.", p.ID, err)
	}
	names := pki.Names(chain.Leaf())
	if p.Name != "" && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, p.Name) }) {
		return certificate{}, problem.New(importsource.NameMismatch, "%s is for %q; wanted %s. Name the certificate by its ARN, or correct domainName.", p.ID, names, p.Name)
	}

	c := certificate{id: p.ID, chain: chain}
	if c.root() == nil {
		c.unlinked = issuers.Without(pki.SelfSigned)
	}
	return c, nil
}

// root is nil if the source's chain stops short of it, as a public certificate's does.
func (c certificate) root() *x509.Certificate {
	if top := c.chain.Root(); pki.SelfSigned(top) {
		return top
	}
	return nil
}

// files returns what the Secret is to hold, if key is the certificate's.
func (c certificate) files(key crypto.Signer) (tlssecret.Files, error) {
	if !pki.KeyMatches(key, c.chain.Leaf().PublicKey) {
		return tlssecret.Files{}, problem.New(importsource.KeyMismatch,
			"The key that was exported for %s does not belong to its certificate, serial %s. Renew the certificate at its source.", c.id, serial(c.chain.Leaf()))
	}
	keyPEM, err := cmpki.EncodePKCS8PrivateKey(key)
	if err != nil {
		return tlssecret.Files{}, problem.New(importsource.MalformedKey, "The key of %s cannot be written as PKCS #8: %v. Use an RSA or ECDSA certificate.", c.id, err)
	}
	f := tlssecret.Files{CertPEM: c.chain.Presented().With(c.unlinked...).PEM(), KeyPEM: keyPEM}
	if root := c.root(); root != nil {
		f.CAPEM = pki.PEM(root)
	}
	return f, nil
}

// serial writes a serial number as ACM and OpenSSL show it.
func serial(cert *x509.Certificate) string {
	return strings.ReplaceAll(fmt.Sprintf("% x", cert.SerialNumber.Bytes()), " ", ":")
}
