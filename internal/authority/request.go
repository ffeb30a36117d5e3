package authority

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
)

// maxRequestID bounds what an annotation can add to the CA Secret and the status.
const maxRequestID = 64

// Request is a key that waits for an offline root to certify it. The key is made by the
// controller and stays in the CA Secret, so the answer is supplied with no tls.key.
type Request struct {
	// ID stays when the key has been put to use, so that the same annotation makes no other.
	ID string
	// CSR is PEM. It and the key are nil once the key signs.
	CSR []byte
	key crypto.Signer
}

// WithCARequest makes a key and its CSR if the issuer's annotation has a new value. To remove the
// annotation withdraws nothing: a sync may do that, and the root's keepers may take weeks.
func (s State) WithCARequest(issuer Issuer) (State, error) {
	id := issuer.GetAnnotations()[certletv1.CARequestAnnotation]
	if id = strings.ToValidUTF8(id[:min(len(id), maxRequestID)], ""); id == "" || id == s.Request.ID {
		return s, nil
	}
	key, err := newRootKey(issuer.GetSpec().Root.KeyAlgorithm)
	if err != nil {
		return s, err
	}
	csr, err := csrFor(issuer, key)
	s.Request = Request{ID: id, CSR: csr, key: key}
	return s, err
}

// csrFor asks for a CA that signs only leaves. Its name differs from that of the issuer's own
// roots, which stay in the bundles: OpenSSL could take one of those for it.
func csrFor(issuer Issuer, key crypto.Signer) ([]byte, error) {
	const suffix = " intermediate"
	name := []rune(rootCommonName(issuer))
	constraints, err := cmpki.MarshalBasicConstraints(true, new(0))
	if err != nil {
		return nil, err
	}
	usage, err := cmpki.MarshalKeyUsage(rootKeyUsage)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject:         pkix.Name{CommonName: string(name[:min(len(name), maxCommonName-len(suffix))]) + suffix},
		ExtraExtensions: []pkix.Extension{constraints, usage},
	}, key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}), err
}

// KeyFor returns the key of any of certs that the issuer holds for a supplied CA, or nil.
func (s State) KeyFor(certs pki.Certificates) crypto.Signer {
	keys := []crypto.Signer{s.Request.key}
	for _, ca := range []*CA{s.Next, &s.Signing} {
		if ca != nil && ca.Supplied {
			keys = append(keys, ca.Key)
		}
	}
	for _, key := range keys {
		for _, cert := range certs {
			if key != nil && pki.KeyMatches(key, cert.PublicKey) {
				return key
			}
		}
	}
	return nil
}

// signingWith puts ca to use, which answers the request if that was for its key.
func (s State) signingWith(ca CA) State {
	if s.Request.key != nil && pki.KeyMatches(s.Request.key, ca.Cert().PublicKey) {
		s.Request = Request{ID: s.Request.ID}
	}
	s.Signing = ca
	return s
}
