package kube

import (
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/podcert"
)

// slimOtherSigners keeps only the name and version of a PodCertificateRequest or ClusterTrustBundle
// that is not certlet's. A watch cannot leave them out, as it selects by whole signer names only.
func slimOtherSigners(obj client.Object) {
	identity := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), ResourceVersion: obj.GetResourceVersion()}
	}
	switch obj := obj.(type) {
	case *certificatesv1.PodCertificateRequest:
		if !podcert.IsCertlets(obj.Spec.SignerName) {
			*obj = certificatesv1.PodCertificateRequest{ObjectMeta: identity()}
		}
	case *certificatesv1.ClusterTrustBundle:
		if !podcert.IsCertlets(obj.Spec.SignerName) {
			*obj = certificatesv1.ClusterTrustBundle{ObjectMeta: identity()}
		}
	}
}
