package certimport

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

const shop = "shop.example.com"

var (
	ca   = acmtest.NewCA()
	root = ca.Issuer
	leaf = ca.Issue(shop, 24*time.Hour)
)

func join(parts ...[]byte) []byte { return slices.Concat(parts...) }

func filesOf(i *acmtest.Issued) tlssecret.Files {
	return tlssecret.Files{CertPEM: join(i.PEM(), ca.PEM()), KeyPEM: i.KeyPEM(), CAPEM: root.PEM()}
}

func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return problem.From(err).Reason
}

func TestFiles(t *testing.T) {
	stranger := acmtest.NewCA()
	for name, tc := range map[string]struct{ chain, wantIssuers, wantCA []byte }{
		"private":                  {join(ca.PEM(), root.PEM()), ca.PEM(), root.PEM()},
		"public, with no root":     {ca.PEM(), ca.PEM(), nil},
		"any order, with the leaf": {join(root.PEM(), leaf.PEM(), ca.PEM(), ca.PEM()), ca.PEM(), root.PEM()},
		"CRLF and no last newline": {bytes.TrimSpace(bytes.ReplaceAll(ca.PEM(), []byte("\n"), []byte("\r\n"))), ca.PEM(), nil},
		"whole, with a stranger":   {join(ca.PEM(), root.PEM(), stranger.PEM()), ca.PEM(), root.PEM()},
		"partial, with a stranger": {join(stranger.Issuer.PEM(), stranger.PEM(), ca.PEM()), join(ca.PEM(), stranger.PEM()), nil},
		"none":                     {nil, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c, err := check(importsource.Published{Leaf: leaf.PEM(), Chain: tc.chain}, time.Now())
			if err != nil {
				t.Fatal(err)
			}
			got, err := c.files(leaf.Key)
			if err != nil || !bytes.Equal(got.CertPEM, join(leaf.PEM(), tc.wantIssuers)) || !bytes.Equal(got.CAPEM, tc.wantCA) || !bytes.Equal(got.KeyPEM, leaf.KeyPEM()) {
				t.Errorf("got (%v) tls.crt:\n%s\nca.crt:\n%s", err, got.CertPEM, got.CAPEM)
			}
			if _, err := c.files(acmtest.NewKey()); reasonOf(err) != importsource.KeyMismatch {
				t.Errorf("another key gives %v, want %s", err, importsource.KeyMismatch)
			}
		})
	}
}

func TestCheck(t *testing.T) {
	now := time.Now()
	good := importsource.Published{Leaf: leaf.PEM(), Chain: leaf.ChainPEM()}
	lapsed := root.Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Lapsed"}, IsCA: true, BasicConstraintsValid: true, NotAfter: now.Add(-time.Minute),
	}, acmtest.NewKey())
	for name, tc := range map[string]struct {
		published importsource.Published
		at        time.Time
		want      string
	}{
		"its name":          {importsource.Published{Leaf: good.Leaf, Name: "SHOP.example.com"}, now, ""},
		"a skewed clock":    {importsource.Published{Leaf: good.Leaf}, leaf.Certificate.NotBefore.Add(-time.Minute), ""},
		"another name":      {importsource.Published{Leaf: good.Leaf, Name: "example.com"}, now, importsource.NameMismatch},
		"no leaf":           {importsource.Published{Chain: good.Chain}, now, importsource.MalformedCertificate},
		"a chain cut short": {importsource.Published{Leaf: good.Leaf, Chain: good.Chain[:len(good.Chain)-50]}, now, importsource.MalformedCertificate},
		"at its end":        {good, leaf.Certificate.NotAfter, importsource.Expired},
		"an expired issuer": {importsource.Published{Leaf: lapsed.Issue(shop, time.Hour).PEM(), Chain: lapsed.PEM()}, now, importsource.Expired},
		"before its start":  {good, now.Add(-2 * time.Hour), importsource.NotIssued},
	} {
		if _, err := check(tc.published, tc.at); reasonOf(err) != tc.want {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestKeyFor(t *testing.T) {
	good, other := filesOf(leaf), filesOf(ca.Issue(shop, time.Hour))
	sameKey := ca.Sign(&x509.Certificate{DNSNames: []string{shop}}, leaf.Key)
	for name, tc := range map[string]struct {
		held tlssecret.Files
		want exportReason
	}{
		"in line":                     {good, ""},
		"only tls.crt damaged":        {tlssecret.Files{CertPEM: []byte("junk"), KeyPEM: good.KeyPEM}, ""},
		"another tls.crt, the key ok": {tlssecret.Files{CertPEM: other.CertPEM, KeyPEM: good.KeyPEM}, ""},
		"nothing":                     {tlssecret.Files{}, secretMissing},
		"tls.key damaged":             {tlssecret.Files{CertPEM: good.CertPEM, KeyPEM: []byte("junk")}, secretDamaged},
		"another key":                 {tlssecret.Files{CertPEM: good.CertPEM, KeyPEM: other.KeyPEM}, secretDamaged},
		"renewed":                     {other, certificateChanged},
		"renewed with the same key":   {filesOf(sameKey), certificateChanged},
	} {
		if key, why := keyFor(leaf.Certificate, tc.held); why != tc.want || (key != nil) != (tc.want == "") {
			t.Errorf("%s: got a key: %t, reason %q; want %q", name, key != nil, why, tc.want)
		}
	}
}

func TestSerial(t *testing.T) {
	if got := serial(&x509.Certificate{SerialNumber: big.NewInt(0x0a00ff)}); got != "0a:00:ff" {
		t.Errorf("got %s", got)
	}
}
