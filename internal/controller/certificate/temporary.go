package certificate

import (
	"context"
	"crypto"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// temporaryIssuer is the common name of the CA of a temporary certificate.
const temporaryIssuer = "cert-manager.local"

func isTemporary(c tlssecret.Content) bool {
	return c.Chain != nil && c.Issuer.Name == "" && c.Chain.Leaf().Issuer.CommonName == temporaryIssuer
}

// wantsTemporary reports whether crt asks for a temporary certificate, and its Secret
// holds no usable key pair.
func wantsTemporary(crt *cmapi.Certificate, current tlssecret.Content) bool {
	return current.Err != nil && crt.Annotations[cmapi.IssueTemporaryCertificateAnnotation] == "true"
}

// temporaryContent is a certificate from a throwaway CA, with which a server
// can start before its real one is issued.
func temporaryContent(crt *cmapi.Certificate, current tlssecret.Content, key crypto.Signer) (tlssecret.Content, error) {
	keyPEM, err := encodeKey(crt, key)
	if err != nil {
		return tlssecret.Content{}, err
	}
	certPEM, err := cmpki.GenerateLocallySignedTemporaryCertificate(crt, keyPEM)
	if err != nil {
		return tlssecret.Content{}, err
	}
	c := tlssecret.Parse(tlssecret.Files{KeyPEM: keyPEM, CertPEM: certPEM, CAPEM: nil})
	if c.Err != nil {
		return tlssecret.Content{}, unreadable(c)
	}
	c.Certificate, c.History = crt.Name, current.History
	return c, nil
}

func (p *pass) writeTemporary(ctx context.Context, key crypto.Signer) error {
	c, err := temporaryContent(p.crt, p.current, key)
	if err != nil {
		return problem.New(reasonFailed, "A temporary certificate cannot be made: %v", err)
	}
	if _, err = p.write(ctx, c); err == nil {
		p.Cluster.Events.Normal(p.crt, "Issuing", "Issued temporary certificate")
	}
	return err
}
