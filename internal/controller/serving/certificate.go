package serving

import (
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/companion"
	"github.com/certlet/certlet/internal/kube"
)

// newCertificate is named after its Secret, so the API server sees to it that
// there is only one.
func newCertificate(secret client.ObjectKey) *cmapi.Certificate {
	return &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name}, Spec: *defaultSpec()}
}

func defaultSpec() *cmapi.CertificateSpec {
	return &cmapi.CertificateSpec{
		PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm, RotationPolicy: cmapi.RotationPolicyAlways},
		Usages:     []cmapi.KeyUsage{cmapi.UsageDigitalSignature, cmapi.UsageServerAuth},
	}
}

// managedFields are the parts of a Certificate that the annotations decide.
type managedFields struct {
	names      []string
	issuer     cmmeta.IssuerReference
	owners     []metav1.OwnerReference
	companions companion.Set
}

// over returns a copy of crt with these fields. The rest stays, so that there is no fight
// with a policy that sets a duration. It fails if a companion cannot be read.
func (m managedFields) over(crt *cmapi.Certificate) (*cmapi.Certificate, error) {
	crt = crt.DeepCopy()
	label := labels.Set{certletv1.ManagedByLabel: certletv1.ManagedBy}
	mark := labels.Set{certletv1.ServingSecretAnnotation: crt.Name}
	crt.Labels, crt.Annotations = labels.Merge(crt.Labels, label), labels.Merge(crt.Annotations, mark)
	crt.Annotations[certletv1.DeleteSecretAnnotation] = "true"
	crt.OwnerReferences = m.owners

	spec := &crt.Spec
	companionsOf(crt).Undo(spec, defaultSpec())
	spec.SecretName, spec.DNSNames, spec.IssuerRef = crt.Name, nil, m.issuer
	if err := m.companions.Apply(spec); err != nil {
		return nil, err
	}
	altNames := slices.DeleteFunc(spec.DNSNames, func(name string) bool { return slices.Contains(m.names, name) })
	spec.DNSNames = slices.Concat(m.names, altNames)

	if spec.SecretTemplate == nil {
		spec.SecretTemplate = &cmapi.CertificateSecretTemplate{}
	}
	template := spec.SecretTemplate
	template.Labels, template.Annotations = labels.Merge(template.Labels, label), labels.Merge(template.Annotations, mark)
	recordCompanions(template, m.companions)
	return crt, nil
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
