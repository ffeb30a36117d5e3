package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

var testNow = time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issue makes a CA certificate under parent, or a self-signed one.
func issue(parent *KeyPair, name string) KeyPair {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, PublicKey: key.Public(), NotBefore: testNow, NotAfter: testNow.Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	if parent == nil {
		return KeyPair{key, must(SelfSign(template, key))}
	}
	return KeyPair{key, must(parent.Sign(template))}
}

func threeLevels(names ...string) KeyPair {
	root := issue(nil, names[0])
	middle := issue(&root, names[1])
	return issue(&middle, names[2])
}

func block(label string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der})
}

func pkcs8(key crypto.Signer) []byte {
	return block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}

// savings are the ways in which people's tools save a list of PEM blocks.
var savings = map[string]func(blocks ...[]byte) []byte{
	"clean":            slices.Concat[[]byte],
	"CRLF":             func(b ...[]byte) []byte { return bytes.ReplaceAll(slices.Concat(b...), []byte("\n"), []byte("\r\n")) },
	"CR":               func(b ...[]byte) []byte { return bytes.ReplaceAll(slices.Concat(b...), []byte("\n"), []byte("\r")) },
	"byte-order marks": func(b ...[]byte) []byte { return append([]byte("\ufeff"), bytes.Join(b, []byte("\ufeff"))...) },
	"text between": func(b ...[]byte) []byte {
		return append(bytes.Join(b, []byte("\nBag Attributes\n  a: b\n")), "# end"...)
	},
	"indented": func(b ...[]byte) []byte { return bytes.ReplaceAll(slices.Concat(b...), []byte("\n"), []byte(" \n\t ")) },
	"no final newlines": func(b ...[]byte) []byte {
		return bytes.ReplaceAll(bytes.TrimSpace(slices.Concat(b...)), []byte("-\n-"), []byte("--"))
	},
	"duplicates": func(b ...[]byte) []byte { return slices.Concat(append(b, b...)...) },
	"reversed": func(b ...[]byte) []byte {
		b = slices.Clone(b)
		slices.Reverse(b)
		return slices.Concat(b...)
	},
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, names := range [][]string{{"root", "middle", "leaf"}, {"same", "same", "same"}, {"", "", ""}} {
		want, stranger := threeLevels(names...), issue(nil, names[0])
		sec1 := block("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(want.Key.(*ecdsa.PrivateKey))))
		parameters := block("EC PARAMETERS", []byte{6, 8, 42, 134, 72, 206, 61, 3, 1, 7})
		for saving, save := range savings {
			for _, key := range [][]byte{save(pkcs8(want.Key)), save(sec1), save(parameters, sec1)} {
				got, err := parseKeyPair(key, save(PEM(want.Chain[0]), PEM(want.Chain[1])), save(PEM(stranger.Chain[0]), PEM(want.Chain[2])))
				if err != nil || !Certificates(got.Chain).Equal(Certificates(want.Chain)) || len(got.Chain.Presented()) != 2 {
					t.Errorf("%s, subjects %q: a chain of %d, and error %v", saving, names, len(got.Chain), err)
				}
			}
		}
	}
}

func TestRSAKeyForms(t *testing.T) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	for _, text := range [][]byte{pkcs8(key), block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)), block("PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))} {
		if got, err := ParseKey(text); err != nil || !KeyMatches(got, key.Public()) {
			t.Errorf("%.30s: %v", text, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	pair := issue(nil, "root")
	key, cert := pkcs8(pair.Key), PEM(pair.Chain[0])
	keyDER := must(x509.MarshalPKCS8PrivateKey(pair.Key))
	twice := func(text []byte) []byte { return base64.StdEncoding.AppendEncode(nil, text) }
	legacy := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED"}, Bytes: keyDER})
	p12 := must(pkcs12.Modern2023.Encode(pair.Key, pair.Chain[0], nil, "secret"))
	pkcs7 := must(asn1.Marshal(struct {
		SignedData asn1.ObjectIdentifier
		Content    []byte
	}{asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 2}, pair.Chain[0].Raw}))
	long := pair
	for range MaxChainLength {
		long = issue(&long, "link")
	}
	hugeKey := must(pair.Sign(&x509.Certificate{PublicKey: &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), maxRSABits), E: 65537}}))
	leaf := issue(&pair, "leaf")
	var impostors Certificates
	for range maxSignatureChecks + 1 {
		impostors = append(impostors, issue(nil, "root").Chain[0])
	}
	for _, test := range []struct {
		key, cert []byte
		want      string
	}{
		{nil, cert, "tls.key: it is empty"},
		{key, []byte("\n"), "tls.crt: it is empty"},
		{block("ENCRYPTED PRIVATE KEY", keyDER), cert, "encrypted"},
		{legacy, cert, "encrypted"},
		{keyDER, cert, "tls.key: it is DER"},
		{key, pair.Chain[0].Raw, "tls.crt: it is DER"},
		{twice(key), cert, "tls.key: it is base64-encoded twice"},
		{key, twice(cert), "tls.crt: it is base64-encoded twice"},
		{key, twice(pair.Chain[0].Raw), "base64 of DER"},
		{key, bytes.Join(bytes.Split(cert, nil), []byte{0}), "UTF-16"},
		{key, block("PKCS7", pkcs7), "PKCS#7; convert it with `openssl pkcs7 -print_certs -in"},
		{key, block("CERTIFICATE", pkcs7), "PKCS#7; convert it with `openssl pkcs7 -print_certs -in"},
		{key, pkcs7, "PKCS#7; convert it with `openssl pkcs7 -print_certs -inform der"},
		{key, twice(pkcs7), "base64 and, once decoded, PKCS#7"},
		{p12, cert, "tls.key: it is PKCS#12; convert it with `openssl pkcs12"},
		{key, block("TRUSTED CERTIFICATE", pair.Chain[0].Raw), "TRUSTED CERTIFICATE; convert each with `openssl x509"},
		{key, cert[:len(cert)/2], "cut short"},
		{key[:len(key)/2], cert, "cut short"},
		{cert, cert, "no PRIVATE KEY block"},
		{key, key, "no CERTIFICATE block"},
		{pkcs8(issue(nil, "other").Key), cert, "does not belong"},
		{block("RSA PRIVATE KEY", make([]byte, 10000)), cert, "too large"},
		{make([]byte, maxKeyPEMSize+1), cert, "tls.key: it is 262145 bytes long"},
		{key, make([]byte, maxPEMSize+1), "the limit is 1048576"},
		{key, bytes.Repeat(cert, maxBlocks+1), "the limit is 1000"},
		{key, bytes.Repeat(beginMarker, maxBlocks+1), "the limit is 1000"},
		{key, PEM(hugeKey.Leaf()), "its RSA key has 8193 bits"},
		{pkcs8(leaf.Key), slices.Concat(PEM(leaf.Chain[0]), impostors.PEM()), "claim to be its issuer"},
		{pkcs8(long.Key), Certificates(long.Chain).PEM(), "longer than the limit"},
	} {
		_, err := parseKeyPair(test.key, test.cert, nil)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want an error with %q", err, test.want)
		} else if strings.Contains(err.Error(), string(key[40:60])) {
			t.Errorf("the error quotes the key: %v", err)
		}
	}
}

func TestInputAtTheLimitsIsRead(t *testing.T) {
	pair := issue(nil, "root")
	for range MaxChainLength - 1 {
		pair = issue(&pair, "link")
	}
	pad := func(text []byte, size int) []byte { return append(text, bytes.Repeat([]byte("#"), size-len(text))...) }
	certs := slices.Concat(Certificates(pair.Chain).PEM(), bytes.Repeat(PEM(pair.Chain[0]), maxBlocks-MaxChainLength))
	if got, err := parseKeyPair(pad(pkcs8(pair.Key), maxKeyPEMSize), pad(certs, maxPEMSize), nil); len(got.Chain) != MaxChainLength {
		t.Errorf("a chain of %d, and error %v", len(got.Chain), err)
	}
}

func TestDamagedBundleKeepsItsSoundCertificates(t *testing.T) {
	a, b := issue(nil, "a").Chain[0], issue(nil, "b").Chain[0]
	got, err := ParseCertificates(slices.Concat(PEM(a), PEM(a)[:100], block("CERTIFICATE", []byte("junk")), PEM(b)))
	if err == nil || !got.Equal(Certificates{a, b}) {
		t.Errorf("%d certificates, and error %v", len(got), err)
	}
}

func TestChainDates(t *testing.T) {
	chain := threeLevels("root", "middle", "leaf").Chain
	for offset, valid := range map[time.Duration]bool{-ClockSkew - time.Second: false, -ClockSkew: true, time.Hour - time.Second: true, time.Hour: false} {
		if err := chain.CheckDates(testNow.Add(offset)); (err == nil) != valid {
			t.Errorf("at %s: %v", offset, err)
		}
	}
}

// Whatever parses must come back the same from its own clean encoding.
func FuzzParseKeyPair(f *testing.F) {
	pair := threeLevels("root", "middle", "leaf")
	for _, save := range savings {
		f.Add(save(pkcs8(pair.Key)), save(PEM(pair.Chain[0]), PEM(pair.Chain[1])), save(PEM(pair.Chain[2])))
	}
	f.Fuzz(func(t *testing.T, key, certs, cas []byte) {
		if parsed, _ := ParseCertificates(certs); len(parsed) > 0 {
			if again, err := ParseCertificates(parsed.PEM()); err != nil || !again.Equal(parsed) {
				t.Errorf("the certificates do not survive encoding: %v", err)
			}
		}
		if got, err := parseKeyPair(key, certs, cas); err == nil && (!KeyMatches(got.Key, got.Chain.Leaf().PublicKey) || len(got.Chain) > MaxChainLength) {
			t.Error("the result is not a key pair within the limits")
		}
	})
}

// parseKeyPair reads the three files of a Secret, and returns the best chain.
func parseKeyPair(keyPEM, certPEM, caPEM []byte) (KeyPair, error) {
	cas, _ := ParseCertificates(caPEM) // it only completes the paths, so it may be absent or damaged
	key, paths, err := ParsePaths(keyPEM, certPEM, cas)
	if err != nil {
		return KeyPair{}, err
	}
	return KeyPair{Key: key, Chain: paths[0]}, nil
}
