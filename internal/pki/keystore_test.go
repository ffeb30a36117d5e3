package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// holder is a certificate with its key.
type holder struct {
	*x509.Certificate
	key crypto.Signer
}

// newHolder makes a key if key is nil, and a root if issuer is.
func newHolder(name string, key crypto.Signer, issuer *holder) *holder {
	if key == nil {
		key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now(), NotAfter: time.Now().Add(time.Hour),
		IsCA: name != "leaf", BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &holder{template, key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key))
	return &holder{must(x509.ParseCertificate(der)), key}
}

// rotatingKeystore has two roots whose names differ only in case. The leaf is under the first.
func rotatingKeystore() Keystore {
	own, next := newHolder("root", nil, nil), newHolder("ROOT", nil, nil)
	leaf := newHolder("leaf", nil, own)
	return Keystore{Key: leaf.key, Presented: Certificates{leaf.Certificate}, Roots: Certificates{own.Certificate, next.Certificate}, Password: "first"}
}

func openJKS(t *testing.T, file []byte, password string) map[string]jksEntry {
	t.Helper()
	store := keystore.New()
	if err := store.Load(bytes.NewReader(file), []byte(password)); err != nil {
		t.Fatal(err)
	}
	return jksEntries(store, []byte(password))
}

func TestPKCS12TruststoreGivesEachRootItsOwnAlias(t *testing.T) {
	k := rotatingKeystore()
	all, entries := k.Roots, k.pkcs12Roots()
	if want := "CN=ROOT-" + ShortFingerprint(k.Roots[1]); entries[0].FriendlyName != "CN=root" || entries[1].FriendlyName != want {
		t.Errorf("the aliases are %q and %q, want CN=root and %s", entries[0].FriendlyName, entries[1].FriendlyName, want)
	}
	// The library's own choice of aliases is the subjects alone.
	for roots, right := range map[int]bool{1: true, 2: false} {
		k.Roots = all[:roots]
		stored := must(pkcs12.LegacyRC2.EncodeTrustStore(k.Roots, k.Password))
		if kept := bytes.Equal(must(k.PKCS12("", KeystoreFiles{Trust: stored})).Trust, stored); kept != right {
			t.Errorf("a truststore with %d roots under their subject: kept is %t", roots, kept)
		}
	}
}

func TestPKCS12KeystorePutsTheSigningRootFirst(t *testing.T) {
	k := rotatingKeystore()
	want := slices.Clone(k.Roots)
	slices.Reverse(k.Roots)
	_, _, cas, err := pkcs12.DecodeChain(must(k.PKCS12("", KeystoreFiles{})).Keys, k.Password)
	if err != nil || !want.Equal(cas) {
		t.Errorf("got %d CAs in another order, and the error %v", len(cas), err)
	}
}

func TestJKSAliasDisplacesNoRoot(t *testing.T) {
	k := rotatingKeystore()
	for alias, want := range map[string][]string{
		"certificate": {"ca", "ca-1", "certificate"},
		"CA":          {"ca", "ca-1", "ca-" + ShortFingerprint(k.Roots[0])},
		"Ca-1":        {"ca", "ca-1", "ca-1-" + ShortFingerprint(k.Roots[1])},
	} {
		files := must(k.JKS(alias, KeystoreFiles{}, time.Now()))
		slices.Sort(want)
		keys, trust := openJKS(t, files.Keys, k.Password), openJKS(t, files.Trust, k.Password)
		if got := slices.Sorted(maps.Keys(keys)); !slices.Equal(got, want) || keys[strings.ToLower(alias)].key == nil {
			t.Errorf("%s: the keystore has %q, want %q with the key under its alias", alias, got, want)
		}
		if got := slices.Sorted(maps.Keys(trust)); !slices.Equal(got, []string{"ca", "ca-1"}) {
			t.Errorf("%s: the truststore has %q", alias, got)
		}
	}
}

func TestJKSKeyChainIsOnePath(t *testing.T) {
	root, other := newHolder("root", nil, nil), newHolder("other", nil, nil)
	issuing := newHolder("issuing", nil, root)
	leaf := newHolder("leaf", nil, issuing)
	twin, crossRoot := newHolder("issuing", issuing.key, other), newHolder("root", root.key, other)
	k := Keystore{Key: leaf.key, Presented: Certificates{leaf.Certificate, issuing.Certificate, twin.Certificate, crossRoot.Certificate}, Password: "first"}
	chain := openJKS(t, must(k.JKS("key", KeystoreFiles{}, time.Now())).Keys, k.Password)["key"].certificates
	if !slices.EqualFunc(chain, []*holder{leaf, issuing, crossRoot}, func(got keystore.Certificate, want *holder) bool { return bytes.Equal(got.Content, want.Raw) }) {
		t.Errorf("the chain has %d certificates, want the leaf, its issuer and the cross-signed root", len(chain))
	}
}

func TestStoredKeystoresAreKeptOnlyIfRight(t *testing.T) {
	type format func(Keystore, KeystoreFiles) (KeystoreFiles, error)
	formats := map[string]format{}
	for _, profile := range []cmapi.PKCS12Profile{cmapi.LegacyRC2PKCS12Profile, cmapi.LegacyDESPKCS12Profile, cmapi.Modern2023PKCS12Profile, cmapi.Modern2026PKCS12Profile} {
		formats[string(profile)] = func(k Keystore, stored KeystoreFiles) (KeystoreFiles, error) { return k.PKCS12(profile, stored) }
	}
	now := time.Now()
	formats["JKS"] = func(k Keystore, stored KeystoreFiles) (KeystoreFiles, error) {
		now = now.Add(time.Hour)
		return k.JKS("key", stored, now)
	}
	k, unrelated := rotatingKeystore(), rotatingKeystore()
	newPassword, newKey, fewerRoots := k, k, k
	newPassword.Password, newKey.Key, fewerRoots.Roots = "other", unrelated.Key, k.Roots[:1]

	for name, encode := range formats {
		stored := must(encode(k, KeystoreFiles{}))
		check := func(change string, encode format, k Keystore, stored KeystoreFiles, keepsKeys, keepsTrust bool) {
			got := must(encode(k, stored))
			if keys, trust := bytes.Equal(got.Keys, stored.Keys), bytes.Equal(got.Trust, stored.Trust); keys != keepsKeys || trust != keepsTrust {
				t.Errorf("%s, %s: it keeps the keystore: %t, and the truststore: %t", name, change, keys, trust)
			}
		}
		check("no change", encode, k, stored, true, true)
		check("a new password", encode, newPassword, stored, false, false)
		check("a new key", encode, newKey, stored, false, true)
		check("fewer roots", encode, fewerRoots, stored, false, false)
		flipped := slices.Clone(stored.Keys)
		flipped[len(flipped)/2] ^= 1
		check("damage", encode, k, KeystoreFiles{flipped, stored.Trust[:20]}, false, false)
		for otherName, other := range formats {
			if otherName != name {
				check("to "+otherName, other, k, stored, false, false)
			}
		}
	}
}
