package pki

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"slices"
	"testing"
	"time"
)

// party is a name and a key that are the same in each of the fuzzer's processes.
type party struct {
	name string
	key  byte
}

func (p party) privateKey() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{p.key}, ed25519.SeedSize))
}

// certify makes a CA certificate for subject. It fails if edits make one that crypto/x509 cannot write or read.
func (p party) certify(subject party, edits ...edit) (*x509.Certificate, error) {
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: subject.name}, NotBefore: testNow.Add(-time.Hour), NotAfter: testNow.Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	for _, edit := range edits {
		edit(template)
	}
	der, err := x509.CreateCertificate(nil, template, &x509.Certificate{Subject: pkix.Name{CommonName: p.name}}, subject.privateKey().Public(), p.privateKey())
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func verifyByGo(cert *x509.Certificate, intermediates, roots Certificates, usage x509.ExtKeyUsage) ([][]*x509.Certificate, error) {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: testNow, KeyUsages: []x509.ExtKeyUsage{usage}}
	options.Roots.AppendCertsFromPEM(roots.PEM())
	options.Intermediates.AppendCertsFromPEM(intermediates.PEM())
	return cert.Verify(options)
}

// Each byte is a certificate: its octal digits give its kind, its issuer and its subject, among
// parties that share names and keys. So twins, namesakes and circles are common.
func FuzzFindPathsAgreesWithGo(f *testing.F) {
	const expired, anchor = 0o100, 0o200
	f.Add([]byte{0o10, 0o21, anchor | 0o22})
	f.Add([]byte{0o10, expired | 0o21, 0o31, anchor | 0o22, anchor | 0o33})
	f.Add([]byte{0o10, 0o21, 0o12, 0o55, anchor | 0o41, anchor})
	f.Fuzz(func(t *testing.T, graph []byte) {
		partyOf := func(digit byte) party { return party{string('a' + rune(digit&3)), digit & 7 % 5} }
		var pool, anchors Certificates
		for _, b := range graph[:min(len(graph), 8)] {
			life := time.Hour
			if b&expired != 0 {
				life = -time.Minute
			}
			cert := must(partyOf(b>>3).certify(partyOf(b), ending(life)))
			if pool = pool.With(cert); b&anchor != 0 {
				anchors = anchors.With(cert)
			}
		}
		if len(pool) == 0 {
			return
		}
		paths, err := FindPaths(pool[:1], pool, anchors)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			for i, parent := range path[1:] {
				if err := path[i].CheckSignatureFrom(parent); err != nil || !bytes.Equal(path[i].RawIssuer, parent.RawSubject) || slices.Index(path, parent) != i+1 {
					t.Errorf("in %o, link %d of a path is false or circular: %v", graph, i, err)
				}
			}
		}
		chains, _ := verifyByGo(pool[0], pool, anchors, x509.ExtKeyUsageAny)
		for _, chain := range chains {
			begins := func(path Chain) bool { return Certificates(path[:min(len(path), len(chain))]).Equal(chain) }
			if !slices.ContainsFunc(paths, begins) || !paths[0].Reaches(anchors) {
				t.Errorf("in %o, Go finds a chain of %d that is missing, or the best path reaches no anchor", graph, len(chain))
			}
			if SelfSigned(Chain(chain).Root()) && paths.At(testNow).CheckDates(testNow) != nil {
				t.Errorf("in %o, an expired path is chosen over one that Go accepts", graph)
			}
		}
	})
}
