package pki

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"testing"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
)

func TestMendedFilesSuitStrictReaders(t *testing.T) {
	pair := threeLevels("root", "middle", "leaf")
	roots := Certificates{pair.Chain[2], issue(nil, "other").Chain[0]}
	sec1 := block("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(pair.Key.(*ecdsa.PrivateKey))))
	for saving, save := range savings {
		key := MendKey(save(block("EC PARAMETERS", []byte{6, 8, 42, 134, 72, 206, 61, 3, 1, 7}), sec1))
		if _, err := cmpki.DecodePrivateKeyBytes(key); err != nil {
			t.Errorf("%s: cert-manager cannot read the key: %v", saving, err)
		}
		loaded, err := tls.X509KeyPair(pair.Chain.Mend(save(PEM(pair.Chain[0]), PEM(pair.Chain[1]))), key)
		if err != nil || !bytes.Equal(loaded.Certificate[1], pair.Chain[1].Raw) {
			t.Errorf("%s: a server does not load the chain: %v", saving, err)
		}
		got, want := x509.NewCertPool(), x509.NewCertPool()
		got.AppendCertsFromPEM(MendBundle(save(PEM(roots[0]), PEM(roots[1]))))
		if want.AppendCertsFromPEM(roots.PEM()); !got.Equal(want) {
			t.Errorf("%s: a client does not load the roots", saving)
		}
	}
}

// A change of a Secret's data restarts the pods of those who watch it.
func TestFilesThatWorkAreNotMended(t *testing.T) {
	pair := threeLevels("root", "middle", "leaf")
	for _, saving := range []string{"clean", "CRLF", "text between", "duplicates"} {
		key, certs := savings[saving](pkcs8(pair.Key)), savings[saving](PEM(pair.Chain[0]), PEM(pair.Chain[2]), PEM(pair.Chain[1]))
		if !bytes.Equal(MendKey(key), key) || !bytes.Equal(pair.Chain.Mend(certs), certs) || !bytes.Equal(MendBundle(certs), certs) {
			t.Errorf("%s: a file was changed", saving)
		}
	}
}

// A file that changed each time it was mended would be written for ever.
func FuzzMend(f *testing.F) {
	pair := threeLevels("root", "middle", "leaf")
	for _, save := range savings {
		f.Add(save(pkcs8(pair.Key)), save(PEM(pair.Chain[0]), PEM(pair.Chain[1])))
	}
	f.Add(bytes.ReplaceAll(pkcs8(pair.Key), []byte("PRIVATE"), []byte("ECPRIVATE")), PEM(pair.Chain[0]))
	f.Fuzz(func(t *testing.T, key, certs []byte) {
		parsed, err := parseKeyPair(key, certs, nil)
		if err != nil {
			return
		}
		key, certs, bundle := MendKey(key), parsed.Chain.Mend(certs), MendBundle(certs)
		if _, err := tls.X509KeyPair(certs, key); err != nil {
			t.Errorf("a server cannot load the result: %v", err)
		}
		if !bytes.Equal(MendKey(key), key) || !bytes.Equal(parsed.Chain.Mend(certs), certs) || !bytes.Equal(MendBundle(bundle), bundle) {
			t.Error("a second mending changes the result")
		}
	})
}

func FuzzParseCSRAgreesWithCertManager(f *testing.F) {
	key := issue(nil, "key").Key
	request := func(name string) []byte {
		return block("CERTIFICATE REQUEST", must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{name}}, key)))
	}
	for _, save := range savings {
		f.Add(save(request("first"), request("second")))
	}
	f.Add(slices.Concat([]byte("\ufeff"), request("hidden"), request("seen")))
	f.Fuzz(func(t *testing.T, text []byte) {
		text = text[:min(len(text), 36500)] // cert-manager reads no longer one
		got, err := ParseCSR(text)
		want, wantErr := cmpki.DecodeX509CertificateRequestBytes(text)
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got.Raw, want.Raw) {
			t.Errorf("cert-manager reads %q otherwise: %v, and %v", text, err, wantErr)
		}
	})
}
