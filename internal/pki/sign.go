package pki

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
)

// ClockSkew is how far two machines' clocks are allowed to differ.
const ClockSkew = 5 * time.Minute

// CSRTemplate encodes what spec asks for, short of a key.
func CSRTemplate(spec *cmapi.CertificateSpec) (*x509.CertificateRequest, error) {
	return cmpki.GenerateCSR(&cmapi.Certificate{Spec: *spec},
		cmpki.WithUseLiteralSubject(true), cmpki.WithOtherNames(true), cmpki.WithNameConstraints(true))
}

// RequestSpec builds the request that cert-manager would make for crt.
func RequestSpec(crt *cmapi.Certificate, key crypto.Signer) (cmapi.CertificateRequestSpec, error) {
	if err := CheckFIPSKey(key); err != nil {
		return cmapi.CertificateRequestSpec{}, err
	}
	template, err := CSRTemplate(&crt.Spec)
	if err != nil {
		return cmapi.CertificateRequestSpec{}, err
	}
	der, err := cmpki.EncodeCSR(template, key)
	if err != nil {
		return cmapi.CertificateRequestSpec{}, err
	}
	return cmapi.CertificateRequestSpec{
		Request:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
		Duration:  crt.Spec.Duration,
		IssuerRef: crt.Spec.IssuerRef,
		IsCA:      crt.Spec.IsCA,
		Usages:    crt.Spec.Usages,
	}, nil
}

// Sign issues template under the pair's certificate.
func (p KeyPair) Sign(template *x509.Certificate) (Chain, error) {
	if err := cmp.Or(CheckFIPSKey(p.Key), checkFIPSPublicKey(template.PublicKey)); err != nil {
		return nil, err
	}
	template, err := identified(template)
	if err != nil {
		return nil, err
	}
	template.AuthorityKeyId = p.Chain.Leaf().SubjectKeyId
	_, cert, err := cmpki.SignCertificate(template, p.Chain.Leaf(), template.PublicKey, p.Key)
	if err != nil {
		return nil, err
	}
	return p.Chain.Over(cert), nil
}

// SelfSign issues template under key, which must be the key that it certifies.
func SelfSign(template *x509.Certificate, key crypto.Signer) (Chain, error) {
	if !KeyMatches(key, template.PublicKey) {
		return nil, ErrKeyMismatch
	}
	if err := CheckFIPSKey(key); err != nil {
		return nil, err
	}
	template, err := identified(template)
	if err != nil {
		return nil, err
	}
	if err := identifyAsOwnAuthority(template); err != nil {
		return nil, err
	}
	_, cert, err := cmpki.SignCertificate(template, template, template.PublicKey, key)
	if err != nil {
		return nil, err
	}
	return Chain{cert}, nil
}
