package pki

import (
	"bytes"
	"cmp"
	"crypto/fips140"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"io"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"software.sslmate.com/src/go-pkcs12"
)

// PKCS12 returns the files for k. It keeps each stored file that is right already, since
// a new encoding differs in its salts and would restart whatever watches the file.
func (k Keystore) PKCS12(profile cmapi.PKCS12Profile, stored KeystoreFiles) (files KeystoreFiles, err error) {
	encoder, err := pkcs12Encoder(profile)
	if err != nil {
		return files, err
	}
	cas := k.pkcs12CAs()
	files.Keys, err = keepOrEncode(stored.Keys, func(random io.Reader) (file []byte, err error) {
		// The library pairs the key with its certificate by a label, which is that certificate's SHA-1.
		fips140.WithoutEnforcement(func() { file, err = encoder.WithRand(random).Encode(k.Key, k.Presented[0], cas, k.Password) })
		return file, err
	})
	if err != nil || len(k.Roots) == 0 {
		return files, err
	}
	files.Trust, err = keepOrEncode(stored.Trust, func(random io.Reader) ([]byte, error) {
		return encoder.WithRand(random).EncodeTrustStoreEntries(k.pkcs12Roots(), k.Password)
	})
	return files, err
}

// PasswordlessTruststore returns a PKCS#12 file of roots with no encryption and no MAC. Java opens
// it with any password or none, and the same roots always give the same bytes.
func PasswordlessTruststore(roots Certificates) ([]byte, error) {
	return pkcs12.Passwordless.EncodeTrustStoreEntries(Keystore{Roots: roots}.pkcs12Roots(), "")
}

func pkcs12Encoder(profile cmapi.PKCS12Profile) (*pkcs12.Encoder, error) {
	// Even Modern2023 derives its MAC's key by PKCS#12's own function, which is not approved.
	if approved := cmapi.Modern2026PKCS12Profile; profile != approved {
		if err := forbidInFIPSMode("the PKCS#12 profile %s, and takes only %s", cmp.Or(profile, cmapi.LegacyRC2PKCS12Profile), approved); err != nil {
			return nil, err
		}
	}
	switch profile {
	case "", cmapi.LegacyRC2PKCS12Profile:
		return pkcs12.LegacyRC2, nil // cert-manager's default, which old Java needs
	case cmapi.LegacyDESPKCS12Profile:
		return pkcs12.LegacyDES, nil
	case cmapi.Modern2023PKCS12Profile:
		return pkcs12.Modern2023, nil
	case cmapi.Modern2026PKCS12Profile:
		return pkcs12.Modern2026, nil
	default:
		return nil, fmt.Errorf("unknown PKCS#12 profile %q", profile)
	}
}

// pkcs12CAs are the certificates that follow the leaf in a keystore. Java builds the key's
// chain from them by name, and without key identifiers takes the first that has the name.
// So the root that signed the chain goes ahead of its namesakes.
func (k Keystore) pkcs12CAs() Certificates {
	top := k.keyChain().Root()
	own := k.Roots.Without(func(root *x509.Certificate) bool { return !SignedBy(top, root) })
	return k.Presented[1:].With(own...).With(k.Roots...)
}

// pkcs12Roots names each root after its subject, as cert-manager does.
func (k Keystore) pkcs12Roots() []pkcs12.TrustStoreEntry {
	var entries []pkcs12.TrustStoreEntry
	taken := aliases{}
	for _, root := range k.Roots {
		name := strings.Map(withinUCS2, root.Subject.String())
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: root, FriendlyName: taken.claim(name, root)})
	}
	return entries
}

// withinUCS2 replaces a character that a PKCS#12 alias cannot hold, such as a rare kanji or an emoji.
func withinUCS2(r rune) rune {
	if r > 0xffff {
		return '?'
	}
	return r
}

// keepOrEncode returns stored if encode gives the same bytes with stored's salts and
// initialisation vectors, and otherwise a new encoding. Those stand in the clear, so a new
// encoding shows where to find them.
//
// To decode stored would show neither its aliases nor its profile, and would let whoever
// wrote it choose how many rounds of key derivation certlet runs.
func keepOrEncode(stored []byte, encode func(random io.Reader) ([]byte, error)) ([]byte, error) {
	var salts drawnSalts
	fresh, err := encode(&salts)
	if err != nil || len(fresh) != len(stored) {
		return fresh, err
	}
	var storedSalts []byte
	for _, salt := range salts {
		if at := bytes.Index(fresh, salt); at >= 0 {
			storedSalts = append(storedSalts, stored[at:at+len(salt)]...)
		}
	}
	if again, err := encode(bytes.NewReader(storedSalts)); err == nil && bytes.Equal(again, stored) {
		return stored, nil
	}
	return fresh, nil
}

// drawnSalts is a source of random bytes that remembers each read.
type drawnSalts [][]byte

func (d *drawnSalts) Read(salt []byte) (int, error) {
	n, err := rand.Read(salt)
	*d = append(*d, slices.Clone(salt))
	return n, err
}
