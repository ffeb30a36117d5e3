package validate_test

import (
	"crypto/ed25519"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/validate"
)

// Names that pass make a request that passes too, and that can be signed.
func FuzzNames(f *testing.F) {
	f.Add("CN=app+O=Shop\\, Inc.,1.2.3=#0c0161", "*.a.example", "::1", "spiffe://example/shop", "ops@example.com")
	f.Add("", "a.example", "", "", "")
	f.Add("9.9=a", "é.example", "10.0.0.256", "//a..b", "Ops <ops@example.com>")
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	f.Fuzz(func(t *testing.T, subject, dnsNames, addresses, uris, emails string) {
		crt := &cmapi.Certificate{Spec: cmapi.CertificateSpec{
			SecretName: "tls", IssuerRef: cmmeta.IssuerReference{Name: "self"},
			PrivateKey:     &cmapi.CertificatePrivateKey{Algorithm: cmapi.Ed25519KeyAlgorithm},
			LiteralSubject: subject, DNSNames: strings.Fields(dnsNames), IPAddresses: strings.Fields(addresses),
			URIs: strings.Fields(uris), EmailAddresses: strings.Fields(emails),
		}}
		if validate.Certificate(&crt.Spec) != nil {
			return
		}
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatalf("%+v passes, and then: %v", crt.Spec, err)
			}
		}
		spec, err := pki.RequestSpec(crt, key)
		must(err)
		must(validate.Request(&spec))
		request, err := signer.FromCSR(&spec, "")
		must(err)
		request.Template.NotBefore, request.Template.NotAfter = time.Now(), time.Now().Add(request.Duration)
		_, err = pki.SelfSign(request.Template, key)
		must(err)
	})
}
