package serving

import (
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
)

// newCertificate is named after its Secret, so the API server sees to it that
// there is only one.
func newCertificate(secret client.ObjectKey) *cmapi.Certificate {
	return &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name},
		Spec: cmapi.CertificateSpec{
			PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm, RotationPolicy: cmapi.RotationPolicyAlways},
			Usages:     []cmapi.KeyUsage{cmapi.UsageDigitalSignature, cmapi.UsageServerAuth},
		},
	}
}

// withManagedFields returns a copy of crt with the fields that the annotations decide.
// The rest stays, so that there is no fight with a policy that sets a duration.
func withManagedFields(crt *cmapi.Certificate, names []string, issuer cmmeta.IssuerReference, owners []metav1.OwnerReference) *cmapi.Certificate {
	crt = crt.DeepCopy()
	label := labels.Set{certletv1.ManagedByLabel: certletv1.ManagedBy}
	mark := labels.Set{certletv1.ServingSecretAnnotation: crt.Name}
	crt.Labels, crt.Annotations = labels.Merge(crt.Labels, label), labels.Merge(crt.Annotations, mark)
	crt.Annotations[certletv1.DeleteSecretAnnotation] = "true"
	crt.OwnerReferences = owners

	crt.Spec.SecretName, crt.Spec.DNSNames, crt.Spec.IssuerRef = crt.Name, names, issuer
	if crt.Spec.SecretTemplate == nil {
		crt.Spec.SecretTemplate = &cmapi.CertificateSecretTemplate{}
	}
	template := crt.Spec.SecretTemplate
	template.Labels, template.Annotations = labels.Merge(template.Labels, label), labels.Merge(template.Annotations, mark)
	return crt
}

// withOwners adds the applicants' owners to current. If settled, it also drops the
// owners that no applicant has now. Until then those stay, so that the Certificate is
// still garbage-collected if they are deleted.
func withOwners(current []metav1.OwnerReference, applicants []applicant, settled bool) []metav1.OwnerReference {
	var wanted []metav1.OwnerReference
	for _, a := range applicants {
		wanted = append(wanted, a.owners...)
	}
	owners := slices.DeleteFunc(slices.Clone(current), func(ref metav1.OwnerReference) bool { return settled && !kube.HasOwner(wanted, ref.UID) })
	for _, ref := range wanted {
		if !kube.HasOwner(owners, ref.UID) {
			owners = append(owners, ref)
		}
	}
	return owners
}
