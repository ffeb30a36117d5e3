package issuer

import (
	"crypto"
	"crypto/x509"
	"errors"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
)

// cert-manager's reasons for a `ca` Issuer that is not ready.
const (
	reasonGetKeyPair     = "ErrGetKeyPair"
	reasonInvalidKeyPair = "ErrInvalidKeyPair"
)

// SelfSigned returns the signer of a selfSigned issuer.
func SelfSigned(spec *cmapi.SelfSignedIssuer) *Signer {
	return &Signer{Sign: func(request pki.Request, key crypto.Signer, now time.Time) (pki.Chain, error) {
		template, err := request.Template(now)
		if err != nil {
			return nil, err
		}
		template.CRLDistributionPoints = spec.CRLDistributionPoints
		return pki.SelfSign(template, key)
	}}
}

// CA is the content of a `ca` issuer's Secret.
type CA struct {
	pki.KeyPair
	secret  client.ObjectKey
	history rotation.RootHistory
}

// ReadCA returns a Problem for a Secret that holds no CA, whatever its dates.
func ReadCA(secret *corev1.Secret) (CA, error) {
	key := client.ObjectKeyFromObject(secret)
	pair, err := pki.ParseKeyPair(secret.Data[corev1.TLSPrivateKeyKey], secret.Data[corev1.TLSCertKey], secret.Data[cmmeta.TLSCAKey])
	if err != nil {
		return CA{}, problem.New(reasonGetKeyPair, "CA Secret %s cannot be used: %v. Put the CA's certificate in tls.crt and its key in tls.key, as PEM", key, err)
	}
	// Without its root an intermediate would pass for one, and be spread as such.
	if _, err := pki.ParseCertificates(secret.Data[cmmeta.TLSCAKey]); err != nil && !errors.Is(err, pki.ErrEmpty) && !pki.SelfSigned(pair.Chain.Root()) {
		return CA{}, problem.New(reasonGetKeyPair, "CA Secret %s cannot be used: ca.crt: %v. Put the root's certificate there, as PEM, or remove it", key, err)
	}
	if cert := pair.Chain.Leaf(); !cert.IsCA || cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0 {
		return CA{}, problem.New(reasonInvalidKeyPair, "The certificate %q in Secret %s is not a CA; issue it with isCA: true", cert.Subject, key)
	}
	return CA{pair, key, rotation.ReadHistory(secret.Annotations)}, nil
}

// Signer returns a Problem for a CA that is not valid at now.
func (c CA) Signer(spec *cmapi.CAIssuer, settle time.Duration, now time.Time) (*Signer, error) {
	if err := c.Chain.CheckDates(now); err != nil {
		return nil, problem.New(reasonInvalidKeyPair, "CA Secret %s cannot be used: %v. Renew or replace the CA", c.secret, err)
	}
	return &Signer{
		IssuingCA: &rotation.IssuingCA{Chain: c.Chain, History: c.history, Settle: settle},
		Secret:    c.secret,
		Sign: func(request pki.Request, _ crypto.Signer, now time.Time) (pki.Chain, error) {
			template, err := request.Template(now)
			if err != nil {
				return nil, err
			}
			template.CRLDistributionPoints = spec.CRLDistributionPoints
			template.OCSPServer = spec.OCSPServers
			template.IssuingCertificateURL = spec.IssuingCertificateURLs
			return c.Sign(template)
		},
	}, nil
}
