package authority

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"time"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
)

const (
	defaultRootDuration = 17520 * time.Hour
	rootRSABits         = 3072
	rootKeyUsage        = x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature
	maxCommonName       = 64
)

func rootDuration(spec certletv1.RootSpec) time.Duration {
	if spec.Duration == nil {
		return defaultRootDuration
	}
	// The floor repeats the CRD's rule, as a shorter root would rotate without end.
	return max(spec.Duration.Truncate(time.Second), time.Hour)
}

func rootCommonName(issuer Issuer) string {
	name := "certlet " + issuer.GetName()
	if namespace := issuer.GetNamespace(); namespace != "" {
		name = "certlet " + namespace + "/" + issuer.GetName()
	}
	return cmp.Or(issuer.GetSpec().Root.CommonName, name[:min(len(name), maxCommonName)])
}

func newRoot(issuer Issuer, now time.Time) (CA, error) {
	spec := issuer.GetSpec().Root
	key, err := newRootKey(spec.KeyAlgorithm)
	if err != nil {
		return CA{}, err
	}
	chain, err := pki.SelfSign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: rootCommonName(issuer)},
		PublicKey:             key.Public(),
		NotBefore:             now.Add(-pki.ClockSkew),
		NotAfter:              now.Add(rootDuration(spec)),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              rootKeyUsage,
	}, key)
	return CA{KeyPair: pki.KeyPair{Key: key, Chain: chain}, since: now}, err
}

func newRootKey(algorithm certletv1.KeyAlgorithm) (crypto.Signer, error) {
	switch algorithm {
	case certletv1.RSA:
		return cmpki.GenerateRSAPrivateKey(rootRSABits)
	case certletv1.Ed25519:
		return cmpki.GenerateEd25519PrivateKey()
	default:
		return cmpki.GenerateECPrivateKey(cmpki.ECCurve256)
	}
}

// fits reports whether c is a root of certlet's own, as issuer's spec.root asks for.
func (c CA) fits(issuer Issuer) bool {
	spec := issuer.GetSpec().Root
	return !c.Supplied && c.Cert().Subject.CommonName == rootCommonName(issuer) &&
		c.Cert().PublicKeyAlgorithm.String() == string(cmp.Or(spec.KeyAlgorithm, certletv1.ECDSA)) &&
		lifetime(c.Cert()) == rootDuration(spec)
}

func lifetime(root *x509.Certificate) time.Duration {
	return root.NotAfter.Sub(root.NotBefore) - pki.ClockSkew
}

// HalfLife is when the rotation of a root that certlet has made begins.
func HalfLife(root *x509.Certificate) time.Time { return root.NotAfter.Add(-lifetime(root) / 2) }
