// Package tlssecret is where the controllers parse and write the Secrets that hold a
// certificate and its key. Only doctor reads them otherwise, as it looks at every data key.
//
//	files.go, content.go    what such a Secret holds
//	owner.go                who may write it
//	issued.go, imported.go  what a Certificate and an import put in it
//	store.go, roots.go      the writes
package tlssecret

import (
	"crypto"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/pki"
)

// The keys of a Secret that a server presents, and those that a client trusts. A keystore has both.
var (
	PresentedKeys = []string{
		corev1.TLSCertKey, corev1.TLSPrivateKeyKey, cmapi.CertificateOutputFormatCombinedPEMKey, cmapi.CertificateOutputFormatDERKey,
		cmapi.PKCS12SecretKey, cmapi.JKSSecretKey,
	}
	TrustedKeys = []string{cmmeta.TLSCAKey, cmapi.PKCS12TruststoreKey, cmapi.JKSTruststoreKey, cmapi.PKCS12SecretKey, cmapi.JKSSecretKey}
)

// Files are a Secret's tls.key, tls.crt and ca.crt.
type Files struct {
	KeyPEM, CertPEM, CAPEM []byte
}

// FilesOf takes nil for a Secret that does not exist.
func FilesOf(secret *corev1.Secret) Files {
	if secret == nil {
		return Files{}
	}
	return Files{KeyPEM: secret.Data[corev1.TLSPrivateKeyKey], CertPEM: secret.Data[corev1.TLSCertKey], CAPEM: secret.Data[cmmeta.TLSCAKey]}
}

// PrivateKey parses tls.key alone.
func (f Files) PrivateKey() (crypto.Signer, error) { return pki.ParseKey(f.KeyPEM) }

// Certificates parses tls.crt alone, and skips what is damaged.
func (f Files) Certificates() pki.Certificates {
	certs, _ := pki.ParseCertificates(f.CertPEM)
	return certs
}

// Roots parses ca.crt alone. If only some certificates are damaged, it returns
// the others beside the error.
func (f Files) Roots() (pki.Certificates, error) { return pki.ParseCertificates(f.CAPEM) }
