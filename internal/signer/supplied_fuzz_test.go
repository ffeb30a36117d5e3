package signer

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"testing"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// A supplied CA is refused with a reason, or its leaves verify. Each digit of the input stands for a
// certificate, since a changed byte in one would only break its signature.
func FuzzSuppliedCA(f *testing.F) {
	for _, seed := range [][2]string{{"01", "2"}, {"\ufeff2 text\r\n310", ""}, {"0", "1"}, {"014", "52"}, {"601", "2"}, {"7", "5"}, {"0", "-----BEGIN 2"}} {
		f.Add(seed[0], seed[1])
	}
	newKey := func() pki.KeyPair { return pki.KeyPair{Key: must(cmpki.GenerateEd25519PrivateKey())} }
	certify := func(parent, pair pki.KeyPair, name string, life time.Duration, maxPathLen int) pki.KeyPair {
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, PublicKey: pair.Key.Public(), NotBefore: testNow.Add(-2 * time.Hour), NotAfter: testNow.Add(life),
			IsCA: true, BasicConstraintsValid: true, MaxPathLen: maxPathLen, MaxPathLenZero: maxPathLen == 0,
		}
		if parent.Key == nil {
			return pki.KeyPair{Key: pair.Key, Chain: must(pki.SelfSign(template, pair.Key))}
		}
		return pki.KeyPair{Key: pair.Key, Chain: must(parent.Sign(template))}
	}
	root, other := certify(pki.KeyPair{}, newKey(), "root", time.Hour, -1), certify(pki.KeyPair{}, newKey(), "other", time.Hour, -1)
	middle := certify(root, newKey(), "middle", time.Hour, 1)
	ca := certify(middle, newKey(), "ca", time.Hour, 0)
	var digits []string
	for i, pair := range []pki.KeyPair{
		ca, middle, root, certify(middle, ca, "ca", -time.Hour, 0), certify(other, middle, "middle", time.Hour, 1), other,
		certify(root, middle, "middle", time.Hour, 0), certify(other, ca, "ca", time.Hour, 0),
	} {
		digits = append(digits, string(rune('0'+i)), string(pki.PEM(pair.Chain.Leaf())))
	}
	certificates, keyPEM := strings.NewReplacer(digits...), must(cmpki.EncodePKCS8PrivateKey(ca.Key))
	file := func(layout string) []byte { return []byte(certificates.Replace(layout[:min(len(layout), 64)])) }

	f.Fuzz(func(t *testing.T, tlsCrt, caCrt string) {
		secret := &corev1.Secret{Data: map[string][]byte{corev1.TLSPrivateKeyKey: keyPEM, corev1.TLSCertKey: file(tlsCrt), cmmeta.TLSCAKey: file(caCrt)}}
		supply := supplyIn(secret, clusterIssuer(nil), authority.State{}, rotation.Distrusts{}, testNow)
		if (supply.CA == nil) == (supply.Fault == nil) {
			t.Fatalf("%q and %q give %+v, want a CA or a fault", tlsCrt, caCrt, supply)
		}
		if supply.CA == nil {
			if tlsCrt == "01" && caCrt == "2" {
				t.Errorf("a plain chain is refused: %v", supply.Fault)
			}
			return
		}
		chain := must(supply.CA.Sign(&x509.Certificate{DNSNames: []string{"web"}, PublicKey: root.Key.Public(), NotBefore: testNow, NotAfter: testNow.Add(time.Minute)}))
		options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: testNow}
		options.Roots.AddCert(chain.Root())
		options.Intermediates.AppendCertsFromPEM(chain.Presented().With(supply.CA.Cross...).PEM())
		if _, err := chain.Leaf().Verify(options); err != nil {
			t.Errorf("%q and %q are accepted, and a leaf fails: %v", tlsCrt, caCrt, err)
		}
	})
}
