package certimport

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// certificate is a Published that has passed every check that needs no key.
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
	chain, err := pki.BuildChain(leaves[0], issuers)
	if err != nil {
		return malformed("chain", err)
	}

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
	if !pki.SelfSigned(chain.Root()) {
		c.unlinked = issuers.Without(pki.SelfSigned)
	}
	return c, nil
}

// files are the keys of a Secret that an import manages. ca is empty unless the chain has its root.
type files struct {
	cert, key, ca []byte
}

// files returns what the Secret is to hold, if key is the certificate's.
func (c certificate) files(key crypto.Signer) (files, error) {
	if !pki.KeyMatches(key, c.chain.Leaf().PublicKey) {
		return files{}, problem.New(importsource.KeyMismatch,
			"The key that was exported for %s does not belong to its certificate, serial %s. Renew the certificate at its source.", c.id, serial(c.chain.Leaf()))
	}
	keyPEM, err := cmpki.EncodePKCS8PrivateKey(key)
	if err != nil {
		return files{}, problem.New(importsource.MalformedKey, "The key of %s cannot be written as PKCS #8: %v. Use an RSA or ECDSA certificate.", c.id, err)
	}
	f := files{cert: c.chain.Presented().With(c.unlinked...).PEM(), key: keyPEM}
	if root := c.chain.Root(); pki.SelfSigned(root) {
		f.ca = pki.PEM(root)
	}
	return f, nil
}

// filesIn reads a Secret, which may be nil.
func filesIn(secret *corev1.Secret) files {
	if secret == nil {
		return files{}
	}
	return files{cert: secret.Data[corev1.TLSCertKey], key: secret.Data[corev1.TLSPrivateKeyKey], ca: secret.Data[cmmeta.TLSCAKey]}
}

// leaf returns the certificate that the files can serve, or nil if they are damaged.
func (f files) leaf() *x509.Certificate {
	pair, err := pki.ParseKeyPair(f.key, f.cert, f.ca)
	if err != nil {
		return nil
	}
	return pair.Chain.Leaf()
}

// cause is why a key is exported, as the audit log gives it.
type cause string

const (
	secretMissing      cause = "SecretMissing"
	secretDamaged      cause = "SecretDamaged"
	certificateChanged cause = "CertificateChanged"
)

// keyFor returns the key of leaf if the files hold it, and otherwise why it has to be exported.
func (f files) keyFor(leaf *x509.Certificate) (crypto.Signer, cause) {
	if len(f.cert) == 0 && len(f.key) == 0 {
		return nil, secretMissing
	}
	// Even with an unchanged key: ACM goes on renewing only what is exported after each renewal.
	if held := f.leaf(); held != nil && !held.Equal(leaf) {
		return nil, certificateChanged
	}
	if key, err := pki.ParseKey(f.key); err == nil && pki.KeyMatches(key, leaf.PublicKey) {
		return key, ""
	}
	return nil, secretDamaged
}

// serial writes a serial number as ACM and OpenSSL show it.
func serial(cert *x509.Certificate) string {
	return strings.ReplaceAll(fmt.Sprintf("% x", cert.SerialNumber.Bytes()), " ", ":")
}
