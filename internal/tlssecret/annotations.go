package tlssecret

import (
	"crypto/x509"
	"encoding/pem"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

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

// IssuanceOf returns what certlet has recorded of a Secret's certificate, or nil.
func IssuanceOf(secret *corev1.Secret) *Issuance {
	return parseIssuance(secret.Annotations[certletv1.IssuanceAnnotation])
}

// HistoryOf returns a Secret's root history.
func HistoryOf(secret *corev1.Secret) rotation.RootHistory {
	return rotation.ParseHistory(secret.Annotations[certletv1.RootsAnnotation])
}

// ChangesIssuer reports whether secret, which may be nil, holds a certificate
// that did not come from crt's issuer.
func ChangesIssuer(secret *corev1.Secret, crt *cmapi.Certificate) bool {
	return len(FilesOf(secret).CertPEM) > 0 && !issuerref.Same(IssuerOf(secret), crt.Spec.IssuerRef)
}

// OwnRootFingerprint is the fingerprint of a Secret's own root, or empty. That is ca.crt's
// first entry, unless it has been distrusted. It parses no certificate, so it is cheap
// enough for an index.
func OwnRootFingerprint(secret *corev1.Secret) string {
	der := rotation.OwnRootIn(secret.Annotations[certletv1.RootsAnnotation])
	if block, _ := pem.Decode(FilesOf(secret).CAPEM); der == nil && block != nil {
		der = block.Bytes
	}
	if der == nil {
		return ""
	}
	return pki.Fingerprint(&x509.Certificate{Raw: der})
}

// HasDistrustRequests looks at a Secret's root history, and parses no certificate.
func HasDistrustRequests(secret *corev1.Secret) bool {
	return len(rotation.ParseDistrusts(secret.Annotations[certletv1.RootsAnnotation]).Requested) > 0
}
