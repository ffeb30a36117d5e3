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

func newRoot(issuer Issuer, now time.Time) (Root, error) {
	spec := issuer.GetSpec().Root
	key, err := newRootKey(spec.KeyAlgorithm)
	if err != nil {
		return Root{}, err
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
	return Root{pki.KeyPair{Key: key, Chain: chain}, now}, err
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

// fits reports whether the root is what issuer's spec asks for.
func (r Root) fits(issuer Issuer) bool {
	spec := issuer.GetSpec().Root
	return r.Cert().Subject.CommonName == rootCommonName(issuer) &&
		r.Cert().PublicKeyAlgorithm.String() == string(cmp.Or(spec.KeyAlgorithm, certletv1.ECDSA)) &&
		r.life() == rootDuration(spec)
}

func (r Root) life() time.Duration {
	return r.Cert().NotAfter.Sub(r.Cert().NotBefore) - pki.ClockSkew
}

func (r Root) halfLife() time.Time { return r.Cert().NotAfter.Add(-r.life() / 2) }
