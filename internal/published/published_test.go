package published

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/certlet/certlet/internal/pki"
)

func newRoot(t *testing.T, name string) *x509.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	chain, err := pki.SelfSign(&x509.Certificate{Subject: pkix.Name{CommonName: name}, PublicKey: key.Public(), IsCA: true, BasicConstraintsValid: true}, key)
	if err != nil {
		t.Fatal(err)
	}
	return chain.Root()
}

func TestTruststoreLeavesOutAnOldRootThatJavaCannotRead(t *testing.T) {
	nameless, signing := newRoot(t, ""), newRoot(t, "shop")
	var configMap corev1.ConfigMap
	if err := Fill(&configMap, pki.Certificates{nameless, signing}, signing, true); err != nil {
		t.Fatal(err)
	}
	trusted, err := pkcs12.DecodeTrustStore(configMap.BinaryData["truststore.p12"], "")
	if err != nil || !pki.Certificates(trusted).Equal(pki.Certificates{signing}) || len(Roots(&configMap)) != 2 {
		t.Errorf("the truststore has %d roots (%v) and ca.crt %d, want the signing root alone and both", len(trusted), err, len(Roots(&configMap)))
	}
}
