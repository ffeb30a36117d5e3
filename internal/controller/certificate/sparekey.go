package certificate

import (
	"cmp"
	"crypto"
	"sync"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// spareKey is an RSA-2048 key, the default kind, generated ahead of need. Generating
// one takes longer than all the rest of a new webhook's first issuance.
type spareKey struct {
	mu   sync.Mutex
	next func() (crypto.Signer, error)
}

// spare is the process's one spare key. The first call starts to generate it.
var spare = sync.OnceValue(func() *spareKey { return &spareKey{next: generateInBackground()} })

func generateInBackground() func() (crypto.Signer, error) {
	key := sync.OnceValues(func() (crypto.Signer, error) { return cmpki.GenerateRSAPrivateKey(quickRSABits) })
	go key() //nolint:errcheck // whoever takes the key gets the error
	return key
}

// take waits for the key, and starts to generate the next.
func (s *spareKey) take() (crypto.Signer, error) {
	s.mu.Lock()
	key := s.next
	s.next = generateInBackground()
	s.mu.Unlock()
	return key()
}

func generateKey(spec cmapi.CertificatePrivateKey) (crypto.Signer, error) {
	if cmp.Or(spec.Algorithm, cmapi.RSAKeyAlgorithm) == cmapi.RSAKeyAlgorithm {
		bits := cmp.Or(spec.Size, quickRSABits)
		if bits == quickRSABits {
			return spare().take()
		}
		if err := pki.CheckFIPSRSASize(bits); err != nil {
			return nil, problem.New(pki.ReasonForbiddenByFIPS, "No key can be made: %v. Change spec.privateKey.size", err)
		}
	}
	return cmpki.GeneratePrivateKeyForCertificate(&cmapi.Certificate{Spec: cmapi.CertificateSpec{PrivateKey: &spec}})
}
