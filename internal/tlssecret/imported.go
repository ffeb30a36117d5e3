package tlssecret

import (
	"maps"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/rotation"
)

// WithImportOwner returns a copy of the Secret that is annotated as imp's. The copy has
// an owner reference to imp only if imp has certlet.dev/delete-secret.
func WithImportOwner(secret *corev1.Secret, imp *certletv1.CertificateImport) *corev1.Secret {
	secret = secret.DeepCopy()
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, certletv1.ImportNameAnnotation, imp.Name)
	own, wanted := kube.OwnerReference(imp), GoesWith(imp)
	secret.OwnerReferences = slices.DeleteFunc(secret.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.APIVersion == own.APIVersion && ref.Kind == own.Kind && (!wanted || ref != own)
	})
	if wanted && !slices.Contains(secret.OwnerReferences, own) {
		secret.OwnerReferences = append(secret.OwnerReferences, own)
	}
	return secret
}

// WithImport returns the Secret with the files of the source's certificate id.
// current may be nil; its other keys, its type and its root history stay.
func WithImport(current *corev1.Secret, imp *certletv1.CertificateImport, id string, f Files) *corev1.Secret {
	if current == nil {
		current = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: imp.Namespace, Name: imp.Spec.SecretName}, Type: corev1.SecretTypeTLS}
	}
	secret := WithImportOwner(current, imp)
	secret.Annotations[certletv1.ImportSourceAnnotation] = id
	// If the Secret was a Certificate's, these annotations describe the certificate that
	// is being replaced. allow-direct-injection is the user's own setting, and stays.
	maps.DeleteFunc(secret.Annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, "cert-manager.io/") && key != cmapi.AllowsInjectionFromSecretAnnotation || key == certletv1.IssuanceAnnotation
	})
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey], secret.Data[cmmeta.TLSCAKey] = f.CertPEM, f.KeyPEM, f.CAPEM
	if len(f.CAPEM) == 0 {
		delete(secret.Data, cmmeta.TLSCAKey)
	}
	return secret
}

// WithImportHistory returns a copy of the Secret with this root history. Its ca.crt
// stays as the source gave it.
func WithImportHistory(secret *corev1.Secret, history rotation.RootHistory) *corev1.Secret {
	secret = secret.DeepCopy()
	if annotation := history.Annotation(); annotation == "" {
		delete(secret.Annotations, certletv1.RootsAnnotation)
	} else {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, certletv1.RootsAnnotation, annotation)
	}
	return secret
}
