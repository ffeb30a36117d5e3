package tlssecret

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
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
	// option is the profile or the alias.
	option string
	format func(k pki.Keystore, stored pki.KeystoreFiles, now time.Time) (pki.KeystoreFiles, error)
}

func keystoresOf(crt *cmapi.Certificate) []keystore {
	if crt.Spec.Keystores == nil {
		return nil
	}
	var stores []keystore
	if spec := crt.Spec.Keystores.PKCS12; spec != nil && spec.Create {
		stores = append(stores, keystore{cmapi.PKCS12SecretKey, cmapi.PKCS12TruststoreKey, spec.Password, spec.PasswordSecretRef, string(spec.Profile),
			func(k pki.Keystore, stored pki.KeystoreFiles, _ time.Time) (pki.KeystoreFiles, error) {
				return k.PKCS12(spec.Profile, stored)
			}})
	}
	if spec := crt.Spec.Keystores.JKS; spec != nil && spec.Create {
		alias := ptr.Deref(spec.Alias, "certificate")
		stores = append(stores, keystore{cmapi.JKSSecretKey, cmapi.JKSTruststoreKey, spec.Password, spec.PasswordSecretRef, alias,
			func(k pki.Keystore, stored pki.KeystoreFiles, now time.Time) (pki.KeystoreFiles, error) {
				return k.JKS(alias, stored, now)
			}})
	}
	return stores
}

// filesIn returns those of the keystore's files in data that go with c.
func (k keystore) filesIn(data map[string][]byte, c Content) pki.KeystoreFiles {
	if len(c.CAs) == 0 {
		return pki.KeystoreFiles{Keys: data[k.keysFile]}
	}
	return pki.KeystoreFiles{Keys: data[k.keysFile], Trust: data[k.trustFile]}
}

func (k keystore) putIn(data map[string][]byte, files pki.KeystoreFiles) {
	data[k.keysFile] = files.Keys
	if files.Trust != nil {
		data[k.trustFile] = files.Trust
	}
}

// encode returns the files for c, which are the stored ones where those are right.
func (k keystore) encode(c Content, password string, stored pki.KeystoreFiles, now time.Time) (pki.KeystoreFiles, error) {
	roots := c.CAs.ReadableByJava(c.Root)
	files, err := k.format(pki.Keystore{Key: c.Key, Presented: c.Chain.Presented(), Roots: roots, Password: password}, stored, now)
	if errors.Is(err, pki.ErrForbiddenByFIPS) {
		return files, problem.New(pki.ReasonForbiddenByFIPS, "%s cannot be encoded: %v. Change spec.keystores", k.keysFile, err)
	} else if err != nil {
		return files, problem.New("KeystoreFailed", "%s cannot be encoded: %v; check spec.keystores and the password", k.keysFile, err)
	}
	return files, nil
}

// inPlace reports whether secret, which may be nil, has the keystore's files beside the
// very key and certificates of c.
func (k keystore) inPlace(secret *corev1.Secret, c Content) bool {
	if secret == nil {
		return false
	}
	held, files := FilesOf(secret), k.filesIn(secret.Data, c)
	return len(files.Keys) > 0 && (len(files.Trust) > 0 || len(c.CAs) == 0) &&
		bytes.Equal(held.KeyPEM, c.KeyPEM) && bytes.Equal(held.CertPEM, c.CertPEM) && bytes.Equal(held.CAPEM, c.CAPEM)
}

// KeystoreDigest is a plain hash over a password, among other things. It must stay in
// memory: anyone who could read it could test guesses against it.
type KeystoreDigest [sha256.Size]byte

func digestOf(parts ...[]byte) (digest KeystoreDigest) {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(append(fmt.Appendf(nil, "%d:", len(part)), part...))
	}
	hash.Sum(digest[:0])
	return digest
}

// Keystores is what Encode has found out about a Secret's keystores.
type Keystores struct {
	// Settings changes with their passwords, profile and alias.
	Settings KeystoreDigest
	// right has a digest of each keystore that is known to be right, with all that it was made
	// from. To find that out is as slow as to encode it.
	right []KeystoreDigest
}

// Encoded is a Layout with its keystores filled in, which is ready to be written.
type Encoded struct {
	layout    Layout
	Keystores Keystores
	// Faults say why a keystore is left as it is, unchecked, or is of no use.
	Faults []*problem.Problem
}

// Encode adds the keystores to l. It takes them from current, which may be nil, where they are
// right, and otherwise encodes them. known is from an earlier call, or zero.
//
// A keystore that cannot be encoded, as when its password is gone, is an error only if it is
// absent or the certificates change. Otherwise it still works, and stays.
func (s *Store) Encode(ctx context.Context, l Layout, current *corev1.Secret, known Keystores, now time.Time) (Encoded, error) {
	l.data = maps.Clone(l.data)
	e, c := Encoded{layout: l}, l.content
	for _, store := range keystoresOf(l.crt) {
		var stored pki.KeystoreFiles
		if current != nil {
			stored = store.filesIn(current.Data, c)
		}
		password, err := s.password(ctx, l.crt.Namespace, store)
		settings := digestOf([]byte(store.keysFile), []byte(store.option), []byte(password))
		digest := func(files pki.KeystoreFiles) KeystoreDigest {
			return digestOf(settings[:], c.KeyPEM, c.CertPEM, c.CAPEM, files.Keys, files.Trust)
		}
		files := stored
		if err == nil && !slices.Contains(known.right, digest(stored)) {
			files, err = store.encode(c, password, stored, now)
		}
		switch fault := problem.From(err); {
		case err == nil:
			e.Keystores.right = append(e.Keystores.right, digest(files))
		case fault != nil && store.inPlace(current, c):
			files = stored
			e.Faults = append(e.Faults, problem.New(fault.Reason, "%s. Until then the keystore stays as it is, and the certificate cannot be renewed", fault.Message))
		default:
			return Encoded{}, err
		}
		if strings.ContainsFunc(password, func(r rune) bool { return r > unicode.MaxASCII }) {
			e.Faults = append(e.Faults, problem.New("ClientsRefuse", "Java cannot open %s, as its password is not ASCII; choose another", store.keysFile))
		}
		store.putIn(l.data, files)
		e.Keystores.Settings = digestOf(e.Keystores.Settings[:], settings[:])
	}
	return e, nil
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
