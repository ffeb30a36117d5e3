// Package published is the form of a ConfigMap that a cluster issuer publishes its roots in.
package published

import (
	"crypto/x509"

	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
)

// State is the condition of a ConfigMap that an issuer wants, as certlet last saw it.
type State struct {
	Issuer string
	Key    client.ObjectKey
	// InSync is false if the ConfigMap is absent, is not as the issuer asks, or belongs to someone else.
	InSync bool
}

// Mark makes configMap, which has its namespace and name, the issuer's.
func Mark(configMap *corev1.ConfigMap, issuer string) {
	metav1.SetMetaDataLabel(&configMap.ObjectMeta, certletv1.ManagedByLabel, certletv1.ManagedBy)
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, certletv1.PublishedAnnotation, issuer+placeOf(configMap))
}

// IssuerOf names the issuer that has marked a ConfigMap, or is empty. The mark is an annotation,
// which the cache keeps and which, unlike an owner reference, survives a restore from a backup.
func IssuerOf(configMap metav1.Object) string {
	if issuer, ok := strings.CutSuffix(configMap.GetAnnotations()[certletv1.PublishedAnnotation], placeOf(configMap)); ok {
		return issuer
	}
	return ""
}

func placeOf(configMap metav1.Object) string {
	return "/" + configMap.GetNamespace() + "/" + configMap.GetName()
}

// Fill replaces all of configMap's data with the roots, of which signing is the one in use.
func Fill(configMap *corev1.ConfigMap, roots pki.Certificates, signing *x509.Certificate, pkcs12 bool) error {
	configMap.Data, configMap.BinaryData = map[string]string{cmmeta.TLSCAKey: string(roots.PEM())}, nil
	if !pkcs12 {
		return nil
	}
	truststore, err := pki.PasswordlessTruststore(roots.ReadableByJava(signing))
	configMap.BinaryData = map[string][]byte{cmapi.PKCS12TruststoreKey: truststore}
	return err
}

// PEM is configMap's ca.crt.
func PEM(configMap *corev1.ConfigMap) string { return configMap.Data[cmmeta.TLSCAKey] }

// Roots lists the sound certificates in configMap, which may be nil.
func Roots(configMap *corev1.ConfigMap) pki.Certificates {
	if configMap == nil {
		return nil
	}
	roots, _ := pki.ParseCertificates([]byte(PEM(configMap)))
	return roots
}

// Keys lists the keys in which configMap has its roots.
func Keys(configMap *corev1.ConfigMap) []string {
	if configMap.BinaryData[cmapi.PKCS12TruststoreKey] == nil {
		return []string{cmmeta.TLSCAKey}
	}
	return []string{cmmeta.TLSCAKey, cmapi.PKCS12TruststoreKey}
}
