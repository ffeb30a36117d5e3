package cli

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/harness"
)

// Each digit of the input stands for a certificate, since a changed byte in one would only break its signature.
func FuzzAnswerIn(f *testing.F) {
	for _, seed := range []string{"012", "\ufeff2 text\r\n0011", "01", "3012", "54210", "45", "12", "0-----BEGIN 12"} {
		f.Add(seed)
	}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "certlet"}}, key)
	harness.Must(f, err)
	csr := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	status := &certletv1.IssuerStatus{Request: &certletv1.CARequestStatus{CSR: csr}}
	root, namesake := harness.NewCA(f, "root", time.Hour), harness.NewCA(f, "root", time.Hour)
	middle := harness.Sign(f, root, &x509.Certificate{
		Subject: pkix.Name{CommonName: "middle"}, NotBefore: root.Certificate.NotBefore, NotAfter: root.Certificate.NotAfter, IsCA: true, BasicConstraintsValid: true,
	})
	certificates := strings.NewReplacer(
		"0", string(middle.AnswerAsCA(f, csr, time.Hour)), "1", string(middle.CertPEM), "2", string(root.CertPEM),
		"3", string(middle.AnswerAsCA(f, csr, -time.Minute)), "4", string(namesake.AnswerAsCA(f, csr, time.Hour)), "5", string(namesake.CertPEM))
	now := time.Now()
	f.Fuzz(func(t *testing.T, layout string) {
		layout = layout[:min(len(layout), 64)]
		paths, err := answerIn([]byte(certificates.Replace(layout)), status, now)
		if err != nil {
			has := func(digit string) bool { return strings.Contains(layout, digit) }
			if complete := has("0") && has("1") && has("2") || has("4") && has("5"); complete && !has("-----BEGIN ") {
				t.Errorf("%q has a whole chain, and is refused: %v", layout, err)
			}
			return
		}
		chain := paths.At(now)
		options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: now}
		options.Roots.AddCert(chain.Root())
		options.Intermediates.AppendCertsFromPEM(chain.Presented().PEM())
		if _, err := chain.Leaf().Verify(options); err != nil || !pki.KeyMatches(key, chain.Leaf().PublicKey) || !pki.SelfSigned(chain.Root()) {
			t.Errorf("%q is accepted, and does not certify the request's key under a root: %v", layout, err)
		}
	})
}
