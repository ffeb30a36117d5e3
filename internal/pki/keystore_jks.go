package pki

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"reflect"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

// JKS returns the files for k, with the key under alias. Like PKCS12, it keeps each stored
// file that is right already.
func (k Keystore) JKS(alias string, stored KeystoreFiles, now time.Time) (files KeystoreFiles, err error) {
	if err := forbidInFIPSMode("JKS, which rests on SHA-1; use PKCS#12 with the profile %s", cmapi.Modern2026PKCS12Profile); err != nil {
		return files, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(k.Key)
	if err != nil {
		return files, err
	}
	entry := keystore.PrivateKeyEntry{CreationTime: now, PrivateKey: key}
	for _, cert := range k.keyChain() {
		entry.CertificateChain = append(entry.CertificateChain, jksCertificate(cert))
	}
	keys := keystore.New()
	if err := keys.SetPrivateKeyEntry(alias, entry, []byte(k.Password)); err != nil {
		return files, err
	}
	if files.Keys, err = k.jksWithRoots(keys, stored.Keys, now); err != nil || len(k.Roots) == 0 {
		return files, err
	}
	files.Trust, err = k.jksWithRoots(keystore.New(), stored.Trust, now)
	return files, err
}

// jksWithRoots adds the roots to store under cert-manager's aliases, and encodes it unless
// stored has the same entries.
func (k Keystore) jksWithRoots(store keystore.KeyStore, stored []byte, now time.Time) ([]byte, error) {
	taken := aliases{}
	for _, alias := range store.Aliases() {
		taken.take(alias)
	}
	for i, root := range k.Roots {
		name := "ca"
		if i > 0 {
			name = fmt.Sprintf("ca-%d", i)
		}
		entry := keystore.TrustedCertificateEntry{CreationTime: now, Certificate: jksCertificate(root)}
		if err := store.SetTrustedCertificateEntry(taken.claim(name, root), entry); err != nil {
			return nil, err
		}
	}
	password, found := []byte(k.Password), keystore.New()
	if found.Load(bytes.NewReader(stored), password) == nil && reflect.DeepEqual(jksEntries(found, password), jksEntries(store, password)) {
		return stored, nil
	}
	var out bytes.Buffer
	err := store.Store(&out, password)
	return out.Bytes(), err
}

// jksEntry is an entry without its date. It is empty if it cannot be read.
type jksEntry struct {
	key          []byte
	certificates []keystore.Certificate
}

func jksEntries(store keystore.KeyStore, password []byte) map[string]jksEntry {
	entries := map[string]jksEntry{}
	for _, alias := range store.Aliases() {
		var entry jksEntry
		if root, err := store.GetTrustedCertificateEntry(alias); err == nil {
			entry.certificates = []keystore.Certificate{root.Certificate}
		} else if key, err := store.GetPrivateKeyEntry(alias, password); err == nil {
			entry = jksEntry{key.PrivateKey, key.CertificateChain}
		}
		entries[alias] = entry
	}
	return entries
}

func jksCertificate(cert *x509.Certificate) keystore.Certificate {
	return keystore.Certificate{Type: "X509", Content: cert.Raw}
}
