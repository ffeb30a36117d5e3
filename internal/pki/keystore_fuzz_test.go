package pki

import (
	"bytes"
	"crypto/x509"
	"reflect"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"software.sslmate.com/src/go-pkcs12"
)

// Whatever a Secret's keystores hold, the result has the right content, and is kept from then on.
func FuzzStoredKeystore(f *testing.F) {
	root, leaf := party{"root", 0}, party{"leaf", 1}
	k := Keystore{Key: leaf.privateKey(), Presented: Certificates{must(root.certify(leaf))}, Password: "first"}
	f.Add(must(k.JKS("key", KeystoreFiles{}, testNow)).Keys, true)
	f.Add(must(k.PKCS12(cmapi.Modern2023PKCS12Profile, KeystoreFiles{})).Keys, false)
	f.Add([]byte("\xfe\xed\xfe\xed\x00\x00\x00\x02\xff\xff\xff\xff"), true)
	f.Fuzz(func(t *testing.T, stored []byte, jks bool) {
		encode := func(stored []byte) []byte {
			if jks {
				return must(k.JKS("key", KeystoreFiles{Keys: stored}, testNow)).Keys
			}
			return must(k.PKCS12(cmapi.Modern2023PKCS12Profile, KeystoreFiles{Keys: stored})).Keys
		}
		file := encode(stored)
		if !bytes.Equal(encode(file), file) {
			t.Error("the result is encoded again")
		}
		if jks {
			if !reflect.DeepEqual(openJKS(t, file, k.Password), openJKS(t, encode(nil), k.Password)) {
				t.Error("the result has other entries than a new file")
			}
		} else if key, cert, err := pkcs12.Decode(file, k.Password); err != nil || !cert.Equal(k.Presented[0]) || !leaf.privateKey().Equal(key) {
			t.Errorf("the result lacks the key pair: %v", err)
		}
	})
}

// A root's owner chooses its subject, from which its alias is made.
func FuzzTruststoreHoldsEveryRoot(f *testing.F) {
	f.Add("root", "ROOT")
	f.Add("", "")
	f.Add("Straße, \x00", "𠮷野家 CA")
	f.Fuzz(func(t *testing.T, first, second string) {
		var roots Certificates
		for _, p := range []party{{first, 0}, {second, 1}} {
			root, err := p.certify(p)
			if err != nil {
				return
			}
			roots = append(roots, root)
		}
		file, err := PasswordlessTruststore(roots)
		var got []*x509.Certificate
		if err == nil {
			got, err = pkcs12.DecodeTrustStore(file, "")
		}
		if err != nil || !roots.Equal(got) {
			t.Errorf("of the roots %q and %q the truststore holds %d: %v", first, second, len(got), err)
		}
		distinct := map[string]bool{}
		for _, entry := range (Keystore{Roots: roots}).pkcs12Roots() {
			distinct[strings.ToLower(entry.FriendlyName)] = true
		}
		if len(distinct) != len(roots) {
			t.Errorf("Java would keep only one root, as the aliases are %v", distinct)
		}
	})
}
