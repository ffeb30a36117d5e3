package inventory

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/certlet/certlet/internal/pki"
)

// X509 is what an inventory keeps of a certificate and its chain. A field that is not known is zero.
type X509 struct {
	Names       []string  `json:"names,omitempty"`
	Subject     string    `json:"subject,omitempty"`
	SignedBy    string    `json:"signedBy,omitempty"`
	Serial      string    `json:"serial,omitempty"`
	Fingerprint string    `json:"fingerprint,omitempty"`
	Key         string    `json:"key,omitempty"`
	IsCA        bool      `json:"isCA,omitempty"`
	NotBefore   time.Time `json:"notBefore,omitzero"`
	NotAfter    time.Time `json:"notAfter,omitzero"`
	// ChainEnds is before NotAfter if a CA above the certificate ends first.
	ChainEnds time.Time `json:"chainEnds,omitzero"`
}

func describeChain(chain pki.Chain) X509 {
	leaf := chain.Leaf()
	return X509{
		Names: pki.Names(leaf), Subject: leaf.Subject.String(), SignedBy: leaf.Issuer.String(),
		Serial: pki.Serial(leaf), Fingerprint: pki.Fingerprint(leaf), Key: describeKey(leaf), IsCA: leaf.IsCA,
		NotBefore: leaf.NotBefore.UTC(), NotAfter: leaf.NotAfter.UTC(), ChainEnds: chain.End().UTC(),
	}
}

func describeKey(cert *x509.Certificate) string {
	switch key := cert.PublicKey.(type) {
	case *rsa.PublicKey:
		return fmt.Sprintf("RSA %d", key.N.BitLen())
	case *ecdsa.PublicKey:
		return "ECDSA " + key.Params().Name
	case nil:
		return "unknown"
	default:
		return cert.PublicKeyAlgorithm.String()
	}
}
