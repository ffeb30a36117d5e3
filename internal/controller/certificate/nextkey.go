package certificate

import (
	"crypto"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	"k8s.io/utils/ptr"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// keyIsDistrusted reports whether key is that of the Secret's self-signed certificate,
// which is distrusted or asked to be. The successor then needs a new key whatever the
// rotationPolicy, since the old key may have leaked.
func keyIsDistrusted(key crypto.Signer, current tlssecret.Content, d rotation.Distrusts) bool {
	return current.SelfSigned && d.Rejects(current.Root) && pki.KeyMatches(key, current.Root.PublicKey)
}

// reusedKey returns the Secret's current key if rotationPolicy Never calls for it.
func reusedKey(crt *cmapi.Certificate, current tlssecret.Content, d rotation.Distrusts) (crypto.Signer, *problem.Problem) {
	if keySpec(crt).RotationPolicy != cmapi.RotationPolicyNever || current.Key == nil || keyIsDistrusted(current.Key, current, d) {
		return nil, nil
	}
	if fields := cmpki.PrivateKeyMatchesSpec(current.Key, crt.Spec); len(fields) > 0 {
		return nil, problem.New("CannotRegenerateKey",
			"The key in the Secret does not match %s, and rotationPolicy is Never; set it to Always, or undo the change", strings.Join(fields, ", "))
	}
	return current.Key, nil
}

// nextKey returns the key for the next certificate, or nil while it is being made. A new
// key is kept until it is used, so that a retry does not generate another.
func (p *pass) nextKey() (crypto.Signer, error) {
	if key, fault := reusedKey(p.crt, p.current, p.allDistrusts()); fault != nil {
		return nil, fault
	} else if key != nil {
		return key, nil
	}
	spec := keySpec(p.crt)
	if job := p.memory.key; job == nil || job.algorithm != spec.Algorithm || job.size != spec.Size {
		p.memory.dropKey()
		p.memory.key = p.keys.start(p.crt)
	}
	select {
	case <-p.memory.key.done:
		return p.memory.key.key, p.memory.key.err
	default:
		p.StayInBacklog()
		return nil, nil
	}
}

func encodeKey(crt *cmapi.Certificate, key crypto.Signer) ([]byte, error) {
	return cmpki.EncodePrivateKey(key, keySpec(crt).Encoding)
}

func keySpec(crt *cmapi.Certificate) cmapi.CertificatePrivateKey {
	return ptr.Deref(crt.Spec.PrivateKey, cmapi.CertificatePrivateKey{})
}
