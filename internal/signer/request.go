package signer

import (
	"context"
	"crypto"
	"crypto/x509"
	"net/url"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
)

// Request is what a Signer is asked for.
type Request struct {
	// Template has the public key, names and usages. Its dates are ignored. It
	// comes from FromCSR, or from a caller that chooses the names itself.
	Template *x509.Certificate
	Duration time.Duration
	// Namespace is the requester's, whose names a certlet issuer's policy allows.
	Namespace string
	// Certificate is the object that will renew the result, if that is known.
	Certificate *cmapi.Certificate
	// Predecessor is the certificate that the result replaces, if that is known.
	Predecessor *x509.Certificate
	// PodIdentity is set for a pod certificate, which only a certlet issuer signs. It is the URI
	// of the pod's account, and Duration then includes the backdating.
	PodIdentity *url.URL
	// Key is needed only by a selfSigned issuer.
	Key KeyFunc
}

// KeyFunc returns the private key that a request is for.
type KeyFunc func(context.Context) (crypto.Signer, error)

// FromCSR checks the CSR in spec and applies cert-manager's defaults. The
// template's subject and alternative names are the CSR's own bytes.
func FromCSR(spec *cmapi.CertificateRequestSpec, namespace string) (Request, error) {
	usage, extended, err := cmpki.KeyUsagesForCertificateOrCertificateRequest(spec.Usages, spec.IsCA)
	if err != nil {
		return Request{}, err
	}
	template, err := cmpki.CertificateTemplateFromCSRPEM(spec.Request,
		cmpki.CertificateTemplateValidateAndOverrideBasicConstraints(spec.IsCA, nil),
		cmpki.CertificateTemplateValidateAndOverrideKeyUsages(usage, extended))
	return Request{Template: template, Duration: apiutil.DefaultCertDuration(spec.Duration), Namespace: namespace}, err
}
