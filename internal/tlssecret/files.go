// Package tlssecret is the one place that parses and writes the Secrets that hold a
// certificate and its key.
//
//	files.go, content.go    what such a Secret holds
//	owner.go                who may write it
//	issued.go, imported.go  what a Certificate and an import put in it
//	store.go                the writes
package tlssecret

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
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

// FirstRootFingerprint is the fingerprint of ca.crt's first entry, or empty. It parses
// no certificate, so it is cheap enough for an index.
func (f Files) FirstRootFingerprint() string {
	block, _ := pem.Decode(f.CAPEM)
	if block == nil {
		return ""
	}
	return pki.Fingerprint(&x509.Certificate{Raw: block.Bytes})
}

// CertificateOf names the Certificate that a Secret was written for, if any.
func CertificateOf(secret *corev1.Secret) string { return secret.Annotations[cmapi.CertificateNameKey] }

// IssuerOf returns the issuer that a Secret's annotations name, if any.
func IssuerOf(secret *corev1.Secret) cmmeta.IssuerReference {
	return cmmeta.IssuerReference{
		Name:  secret.Annotations[cmapi.IssuerNameAnnotationKey],
		Kind:  secret.Annotations[cmapi.IssuerKindAnnotationKey],
		Group: secret.Annotations[cmapi.IssuerGroupAnnotationKey],
	}
}

// HistoryOf returns a Secret's root history.
func HistoryOf(secret *corev1.Secret) rotation.RootHistory {
	return rotation.ParseHistory(secret.Annotations[certletv1.RootsAnnotation])
}

// ChangesIssuer reports whether secret, which may be nil, holds a certificate
// that did not come from crt's issuer.
func ChangesIssuer(secret *corev1.Secret, crt *cmapi.Certificate) bool {
	return len(FilesOf(secret).CertPEM) > 0 && IssuerOf(secret) != crt.Spec.IssuerRef
}
