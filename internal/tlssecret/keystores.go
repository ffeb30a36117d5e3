package tlssecret

import (
	"context"
	"maps"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// keystore is one of the keystore formats that a Certificate asks for.
type keystore struct {
	keysFile, trustFile string
	password            *string
	passwordRef         cmmeta.SecretKeySelector
	encode              func(pki.Keystore, time.Time) (keys, trust []byte, err error)
}

func keystoresOf(crt *cmapi.Certificate) []keystore {
	if crt.Spec.Keystores == nil {
		return nil
	}
	var stores []keystore
	if spec := crt.Spec.Keystores.PKCS12; spec != nil && spec.Create {
		stores = append(stores, keystore{cmapi.PKCS12SecretKey, cmapi.PKCS12TruststoreKey, spec.Password, spec.PasswordSecretRef,
			func(k pki.Keystore, _ time.Time) ([]byte, []byte, error) { return k.PKCS12(spec.Profile) }})
	}
	if spec := crt.Spec.Keystores.JKS; spec != nil && spec.Create {
		stores = append(stores, keystore{cmapi.JKSSecretKey, cmapi.JKSTruststoreKey, spec.Password, spec.PasswordSecretRef,
			func(k pki.Keystore, now time.Time) ([]byte, []byte, error) {
				return k.JKS(ptr.Deref(spec.Alias, "certificate"), now)
			}})
	}
	return stores
}

// Encoded is a Layout with its keystores filled in, which is ready to be written.
type Encoded struct{ layout Layout }

// Encode reads the keystores' passwords and encodes them. That is slow, so it is
// left until a write is certain.
func (s *Store) Encode(ctx context.Context, l Layout, now time.Time) (Encoded, error) {
	c := l.content
	l.data = maps.Clone(l.data)
	for _, store := range keystoresOf(l.crt) {
		password, err := s.password(ctx, l.crt.Namespace, store)
		if err != nil {
			return Encoded{}, err
		}
		keys, trust, err := store.encode(pki.Keystore{Key: c.Key, Presented: c.Chain.Presented(), Roots: c.CAs, Password: password}, now)
		if err != nil {
			return Encoded{}, problem.New("KeystoreFailed", "%s cannot be encoded: %v; check spec.keystores and the password", store.keysFile, err)
		}
		l.data[store.keysFile] = keys
		if trust != nil {
			l.data[store.trustFile] = trust
		}
	}
	return Encoded{l}, nil
}

func (s *Store) password(ctx context.Context, namespace string, store keystore) (string, error) {
	ref := store.passwordRef
	if ref.Name == "" {
		return ptr.Deref(store.password, ""), nil
	}
	secret, err := s.cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name})
	if err != nil {
		return "", err
	}
	if secret == nil || len(secret.Data[ref.Key]) == 0 {
		return "", problem.New("KeystorePasswordSecretNotFound",
			"The password of %s should be under key %q of Secret %q, and is not; put it there, or correct passwordSecretRef", store.keysFile, ref.Key, ref.Name)
	}
	return string(secret.Data[ref.Key]), nil
}
