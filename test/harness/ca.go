package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"
)

// A KeyPair is a certificate and its key, made with the standard library alone
// so that it shares no fault with the code under test.
type KeyPair struct {
	Certificate     *x509.Certificate
	CertPEM, KeyPEM []byte

	key *ecdsa.PrivateKey
}

// NewCA returns a root that expires after lifetime.
func NewCA(t T, commonName string, lifetime time.Duration) *KeyPair {
	t.Helper()
	return Sign(t, nil, caTemplate(commonName, lifetime))
}

// Renewed returns a root with the same name and key that expires after lifetime.
func (p *KeyPair) Renewed(t T, lifetime time.Duration) *x509.Certificate {
	t.Helper()
	template := caTemplate(p.Certificate.Subject.CommonName, lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, template, p.key.Public(), p.key)
	Must(t, err)
	renewed, err := x509.ParseCertificate(der)
	Must(t, err)
	return renewed
}

func caTemplate(commonName string, lifetime time.Duration) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(lifetime),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
}

// Issue returns a server and client certificate for DNS names or IP addresses,
// valid as long as the CA. The first name is also its common name.
func (p *KeyPair) Issue(t T, names ...string) *KeyPair {
	t.Helper()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: names[0]},
		NotBefore:   p.Certificate.NotBefore,
		NotAfter:    p.Certificate.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return Sign(t, p, template)
}

// Answer signs a PEM certificate request for its DNS names, as a third-party
// issuer would, and returns the certificate as PEM.
func (p *KeyPair) Answer(t T, request []byte) []byte {
	t.Helper()
	return p.answer(t, request, func(csr *x509.CertificateRequest) *x509.Certificate {
		return &x509.Certificate{DNSNames: csr.DNSNames, NotBefore: p.Certificate.NotBefore, NotAfter: p.Certificate.NotAfter}
	})
}

// AnswerAsCA is [KeyPair.Answer] with a CA certificate that expires after lifetime.
func (p *KeyPair) AnswerAsCA(t T, request []byte, lifetime time.Duration) []byte {
	t.Helper()
	return p.answer(t, request, func(csr *x509.CertificateRequest) *x509.Certificate {
		return caTemplate(csr.Subject.CommonName, lifetime)
	})
}

func (p *KeyPair) answer(t T, request []byte, templateFor func(*x509.CertificateRequest) *x509.Certificate) []byte {
	t.Helper()
	block, _ := pem.Decode(request)
	if block == nil {
		t.Fatalf("no certificate request in %.40q", request)
		return nil
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	Must(t, err)
	der, err := x509.CreateCertificate(rand.Reader, templateFor(csr), p.Certificate, csr.PublicKey, p.key)
	Must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Sign makes any certificate, for a new key. With a nil parent it is self-signed.
func Sign(t T, parent *KeyPair, template *x509.Certificate) *KeyPair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	if parent == nil {
		parent = &KeyPair{Certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Certificate, key.Public(), parent.key)
	Must(t, err)
	certificate, err := x509.ParseCertificate(der)
	Must(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	Must(t, err)
	return &KeyPair{
		Certificate: certificate,
		CertPEM:     pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		KeyPEM:      pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
		key:         key,
	}
}

// Data returns the pair as the data of a kubernetes.io/tls Secret.
func (p *KeyPair) Data() map[string][]byte {
	return map[string][]byte{"tls.crt": p.CertPEM, "tls.key": p.KeyPEM}
}

// ParseCertificates returns the certificates in PEM text; there must be one at least.
func ParseCertificates(text []byte) ([]*x509.Certificate, error) {
	var der []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		der = append(der, block.Bytes...)
	}
	if len(der) == 0 {
		return nil, fmt.Errorf("no certificate in %.40q", text)
	}
	return x509.ParseCertificates(der)
}

// Roots is [ParseCertificates] for a bundle that must be readable.
func Roots(t T, bundle []byte) []*x509.Certificate {
	t.Helper()
	roots, err := ParseCertificates(bundle)
	Must(t, err)
	return roots
}

// Verify checks that a client that trusts only bundle accepts chain now, and
// for dnsName unless that is empty.
func Verify(chain, bundle []byte, dnsName string) error {
	certificates, err := ParseCertificates(chain)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{
		DNSName:       dnsName,
		Roots:         x509.NewCertPool(),
		Intermediates: x509.NewCertPool(),
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	}
	if !options.Roots.AppendCertsFromPEM(bundle) {
		return errors.New("the bundle holds no certificate")
	}
	options.Intermediates.AppendCertsFromPEM(chain)
	_, err = certificates[0].Verify(options)
	return err
}

// Intermediate returns a CA under p that expires after lifetime, as edits leave it.
func (p *KeyPair) Intermediate(t T, commonName string, lifetime time.Duration, edits ...func(*x509.Certificate)) *KeyPair {
	t.Helper()
	template := caTemplate(commonName, lifetime)
	for _, edit := range edits {
		edit(template)
	}
	return Sign(t, p, template)
}

// DataUnder is [KeyPair.Data] with root as ca.crt.
func (p *KeyPair) DataUnder(root *KeyPair) map[string][]byte {
	data := p.Data()
	data["ca.crt"] = root.CertPEM
	return data
}
