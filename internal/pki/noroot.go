package pki

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"sync"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// NoRoot is what a bundle holds once all of its roots are distrusted. An empty bundle
// will not do: to many clients it means the system's roots, and others refuse to start.
//
// Nothing verifies under it. It has expired, it is no CA, and its public key is the hash
// of its name, to which nobody has the private key. Its bytes are always the same.
var NoRoot = sync.OnceValue(func() *x509.Certificate { return placeholder(false) })

// NoRootCA is NoRoot for a ClusterTrustBundle, which takes only CA certificates.
var NoRootCA = sync.OnceValue(func() *x509.Certificate { return placeholder(true) })

func placeholder(isCA bool) *x509.Certificate {
	const name = "certlet: every root is distrusted"
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, SerialNumber: big.NewInt(1), BasicConstraintsValid: true, IsCA: isCA,
		NotBefore: time.Unix(0, 0), NotAfter: time.Unix(1, 0),
	}
	public := sha256.Sum256([]byte(name))
	signer := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) // any signature will do
	der, err := x509.CreateCertificate(nil, template, template, ed25519.PublicKey(public[:]), signer)
	utilruntime.Must(err)
	cert, err := x509.ParseCertificate(der)
	utilruntime.Must(err)
	return cert
}
