package pki

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/certlet/certlet/internal/recent"
)

// checked holds the error, or nil, of the links that were last checked. Each pass over
// a Secret rebuilds its chain, and all of a CA's leaves share the upper links.
var checked = recent.New[link, error](256)

type link struct{ cert, parent [sha256.Size]byte }

var errOtherIssuer = errors.New("it names another issuer")

// SelfSigned reports whether cert is signed by its own key. Names alone do
// not tell: real manifests give a CA and its leaf one subject, or none.
func SelfSigned(cert *x509.Certificate) bool { return presumedSignedBy(cert, cert) }

// SignedBy reports whether parent's name and key issued cert.
func SignedBy(cert, parent *x509.Certificate) bool { return checkLink(cert, parent) == nil }

// presumedSignedBy is SignedBy, but goes by names and key identifiers for an algorithm that Go does
// not verify. Other clients do verify RSA-PSS with any salt, and none looks at an old root's MD5.
// It does the same for a signature that FIPS mode does not let it verify.
func presumedSignedBy(cert, parent *x509.Certificate) bool {
	err := checkLink(cert, parent)
	_, insecure := errors.AsType[x509.InsecureAlgorithmError](err)
	unverifiable := insecure || errors.Is(err, x509.ErrUnsupportedAlgorithm) || errors.Is(err, ErrForbiddenByFIPS)
	return err == nil || unverifiable && Identifies(cert, parent)
}

func hasBrokenHash(algorithm x509.SignatureAlgorithm) bool {
	return slices.Contains([]x509.SignatureAlgorithm{x509.MD5WithRSA, x509.SHA1WithRSA, x509.DSAWithSHA1, x509.ECDSAWithSHA1}, algorithm)
}

func checkLink(cert, parent *x509.Certificate) error {
	if !bytes.Equal(cert.RawIssuer, parent.RawSubject) {
		return errOtherIssuer
	}
	if err := CheckFIPSSignature(cert.SignatureAlgorithm, parent.PublicKey); err != nil {
		return err
	}
	return checked.Remember(link{sha256.Sum256(cert.Raw), sha256.Sum256(parent.Raw)}, func() error {
		return parent.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature)
	})
}
