package certimport

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

// imported reports whether an import was the last to write the Secret. An import's write removes a Certificate's
// mark, so a Secret that bears both has been written for a Certificate since.
func imported(secret *corev1.Secret) bool {
	return secret != nil && secret.Annotations[certletv1.ImportNameAnnotation] != "" && secret.Annotations[cmapi.CertificateNameKey] == ""
}

// checkTarget returns a Problem if the Secret holds somebody else's data. known is the Secret that the import last
// found to be its own, which it still is after a `kubectl replace` has dropped the annotations.
func checkTarget(imp *certletv1.CertificateImport, secret *corev1.Secret, known types.UID) error {
	if secret == nil {
		return nil
	}
	if secret.Type != corev1.SecretTypeTLS && secret.Type != corev1.SecretTypeOpaque {
		return problem.New(SecretNotWritable, "Secret %q has the type %q; wanted %s. Choose another spec.secretName.", secret.Name, secret.Type, corev1.SecretTypeTLS)
	}
	populated := slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), func(value []byte) bool { return len(value) > 0 })
	if !populated || imported(secret) || imp.Annotations[certletv1.AdoptAnnotation] == "true" {
		return nil
	}
	// cert-manager knows nothing of imports and would never give way, so the import does.
	found := "holds data that no import wrote"
	if certificate := secret.Annotations[cmapi.CertificateNameKey]; certificate != "" {
		found = fmt.Sprintf("was written for Certificate %q", certificate)
	} else if secret.UID == known {
		return nil
	}
	return problem.New(SecretInUse, `Secret %q %s. Choose another spec.secretName or, once nothing else writes it, annotate this import with %s: "true".`,
		secret.Name, found, certletv1.AdoptAnnotation)
}

// withOwner returns a copy of the Secret that names imp as its writer and, if imp asks for it, goes when imp goes.
func withOwner(secret *corev1.Secret, imp *certletv1.CertificateImport) *corev1.Secret {
	secret = secret.DeepCopy()
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, certletv1.ImportNameAnnotation, imp.Name)
	own := metav1.OwnerReference{APIVersion: certletv1.GroupVersion.String(), Kind: certletv1.CertificateImportKind, Name: imp.Name, UID: imp.UID}
	wanted := imp.Annotations[certletv1.DeleteSecretAnnotation] == "true"
	secret.OwnerReferences = slices.DeleteFunc(secret.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.APIVersion == own.APIVersion && ref.Kind == own.Kind && (!wanted || ref != own)
	})
	if wanted && !slices.Contains(secret.OwnerReferences, own) {
		secret.OwnerReferences = append(secret.OwnerReferences, own)
	}
	return secret
}

// withFiles returns the Secret as it should be. current may be nil; its other keys and its type stay.
func withFiles(current *corev1.Secret, imp *certletv1.CertificateImport, id string, f files) *corev1.Secret {
	if current == nil {
		current = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: imp.Namespace, Name: imp.Spec.SecretName}, Type: corev1.SecretTypeTLS}
	}
	secret := withOwner(current, imp)
	secret.Annotations[certletv1.ImportSourceAnnotation] = id
	// These describe a certificate that is no longer there. The one that users write stays.
	maps.DeleteFunc(secret.Annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, "cert-manager.io/") && key != cmapi.AllowsInjectionFromSecretAnnotation ||
			key == certletv1.IssuanceAnnotation || key == certletv1.RootsAnnotation
	})
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey], secret.Data[cmmeta.TLSCAKey] = f.cert, f.key, f.ca
	if len(f.ca) == 0 {
		delete(secret.Data, cmmeta.TLSCAKey)
	}
	return secret
}

// digest stands for the parts of a Secret that only a poll can put right.
type digest [sha256.Size]byte

func digestOf(secret *corev1.Secret) digest {
	if secret == nil {
		return sha256.Sum256(nil)
	}
	f := filesIn(secret)
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %t", f.cert, f.key, f.ca, secret.Annotations[certletv1.ImportSourceAnnotation], imported(secret)))
}

// lastWriter names the field manager other than certlet that wrote the Secret last, as far as it shows.
func lastWriter(secret *corev1.Secret) string {
	if secret != nil {
		if manager := kube.LastWriter(secret, kube.FieldManager); manager != "" {
			return fmt.Sprintf("Another writer (%q)", manager)
		}
	}
	return "Another writer"
}
