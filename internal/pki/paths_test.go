package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"testing"
	"time"
)

type edit = func(*x509.Certificate)

// certify makes a sound CA certificate under parent, or a self-signed one, and then applies edits
// to its template. With twin set it has that certificate's key.
func certify(parent, twin *KeyPair, name string, edits ...edit) *KeyPair {
	pair := KeyPair{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	if twin != nil {
		pair.Key = twin.Key
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, PublicKey: pair.Key.Public(), NotBefore: testNow.Add(-100 * time.Hour), NotAfter: testNow.Add(100 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	for _, edit := range edits {
		edit(template)
	}
	if parent == nil {
		pair.Chain = must(SelfSign(template, pair.Key))
	} else {
		pair.Chain = must(parent.Sign(template))
	}
	return &pair
}

func server(c *x509.Certificate) {
	c.IsCA, c.KeyUsage, c.DNSNames = false, x509.KeyUsageDigitalSignature, []string{"till.harbour.test"}
}

func ending(in time.Duration) edit { return func(c *x509.Certificate) { c.NotAfter = testNow.Add(in) } }

func certificatesOf(pairs ...*KeyPair) (certs Certificates) {
	for _, pair := range pairs {
		certs = append(certs, pair.Chain.Leaf())
	}
	return certs
}

func TestValidPathIsChosenWhateverTheOrder(t *testing.T) {
	root, other := certify(nil, nil, "root"), certify(nil, nil, "other")
	middle := certify(root, nil, "middle")
	for name, test := range map[string]struct{ tlsCrt, caCrt, cross Certificates }{
		"an expired root":                    {caCrt: certificatesOf(certify(nil, root, "root", ending(-time.Hour)))},
		"a root that ends sooner":            {caCrt: certificatesOf(certify(nil, root, "root", ending(time.Hour)))},
		"a root of the future":               {caCrt: certificatesOf(certify(nil, root, "root", func(c *x509.Certificate) { c.NotBefore = testNow.Add(time.Hour) }))},
		"a root with another key identifier": {caCrt: certificatesOf(certify(nil, root, "root", func(c *x509.Certificate) { c.SubjectKeyId = []byte{1} }))},
		"a root that may not sign":           {caCrt: certificatesOf(certify(nil, root, "root", func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }))},
		"a namesake":                         {caCrt: certificatesOf(certify(nil, nil, "root"))},
		"an expired intermediate":            {tlsCrt: certificatesOf(certify(root, middle, "middle", ending(-time.Hour)))},
		"an expired cross-signed root":       {tlsCrt: certificatesOf(certify(other, root, "root", ending(-time.Hour))), caCrt: certificatesOf(other)},
		"a cross-signed root":                {cross: certificatesOf(certify(other, root, "root"))},
		"a cross-signed intermediate":        {cross: certificatesOf(certify(other, middle, "middle"))},
		"roots that have signed each other":  {cross: certificatesOf(certify(other, root, "root"), certify(root, other, "other"))},
	} {
		tlsCrt, caCrt := slices.Concat(test.tlsCrt, test.cross, certificatesOf(middle)), slices.Concat(test.caCrt, certificatesOf(root))
		for range 2 {
			_, paths, err := ParsePaths(pkcs8(middle.Key), tlsCrt.PEM(), caCrt)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			chain := paths.At(testNow)
			if !Certificates(chain).Equal(certificatesOf(middle, root)) {
				t.Errorf("beside %s, another path is chosen", name)
			}
			if cross := paths.CrossCertificates(chain, testNow); !cross.Equal(test.cross) {
				t.Errorf("beside %s, there are %d cross-certificates, want %d", name, len(cross), len(test.cross))
			}
			slices.Reverse(tlsCrt)
			slices.Reverse(caCrt)
		}
	}
}

func TestFirstRootIsKeptUntilItsPathNearsItsEnd(t *testing.T) {
	const day = 24 * time.Hour
	lasting := func(life time.Duration) edit {
		return func(c *x509.Certificate) { c.NotBefore, c.NotAfter = testNow.Add(-100*day), testNow.Add(life) }
	}
	east, west := certify(nil, nil, "east", lasting(900*day)), certify(nil, nil, "west", lasting(900*day))
	middle := certify(east, nil, "middle", lasting(100*day))
	paths := must(FindPaths(certificatesOf(middle, certify(west, middle, "middle", lasting(200*day))), nil, certificatesOf(east, west)))
	chain, until := paths.ForSigning(testNow)
	if !chain.Root().Equal(east.Chain.Root()) || !until.Equal(testNow.Add(70*day)) {
		t.Errorf("it signs under %s until %s", chain.Root().Subject, until)
	}
	if chain, _ := paths.ForSigning(until); !chain.Root().Equal(west.Chain.Root()) {
		t.Error("it stays on a path that is near its end")
	}
	if chain, _ := paths.Avoiding(east.Chain.Root().Equal).ForSigning(testNow); !chain.Root().Equal(west.Chain.Root()) {
		t.Error("it stays under a rejected root")
	}
}

func TestSignatureThatGoCannotCheckIsTakenOnItsIdentifier(t *testing.T) {
	root := certify(nil, nil, "root")
	middle := certify(root, nil, "middle")
	for _, pair := range []*KeyPair{root, middle} {
		pair.Chain.Leaf().SignatureAlgorithm = x509.MD5WithRSA
	}
	chain := must(FindPaths(certificatesOf(middle), nil, certificatesOf(certify(nil, nil, "root"), root)))[0]
	if !chain.Root().Equal(root.Chain.Root()) || !SelfSigned(chain.Root()) || SignedBy(chain.Leaf(), chain.Root()) {
		t.Errorf("the path has %d certificates, and ends in a root: %t", len(chain), SelfSigned(chain.Root()))
	}
}

func TestVersion1RootEndsAPath(t *testing.T) {
	root := certify(nil, nil, "root")
	middle := certify(root, nil, "middle")
	for version, want := range map[int]int{1: 2, 3: 1} {
		bare := *root.Chain.Leaf() // crypto/x509 makes no version 1 certificate
		bare.Version, bare.IsCA = version, false
		if paths := must(FindPaths(certificatesOf(middle), nil, Certificates{&bare})); len(paths[0]) != want {
			t.Errorf("under a version %d root that does not say it is a CA, the path has %d certificates", version, len(paths[0]))
		}
	}
}

func TestTwinsDoNotMultiplyThePathsWithoutBound(t *testing.T) {
	var pool Certificates
	top := certify(nil, nil, "root")
	for level := range MaxChainLength - 1 {
		parent, name := top, string(rune('a'+level))
		top = certify(parent, nil, name)
		pool = append(pool, certificatesOf(top, certify(parent, top, name), certify(parent, top, name))...)
	}
	if paths := must(FindPaths(certificatesOf(top), pool, nil)); len(paths) > maxPaths || len(paths[0]) != MaxChainLength-1 {
		t.Errorf("there are %d paths, and the first has %d certificates", len(paths), len(paths[0]))
	}
}
