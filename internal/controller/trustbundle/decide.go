package trustbundle

import (
	"crypto/x509"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/rotation"
)

// desired returns the issuer's bundle as it should be. current is empty if there is none.
//
// Unlike a target, it keeps no root that another writer has added. It does keep one that the
// CA Secret has lost and the issuer's status still lists: running pods have certificates under it.
func desired(current *certificatesv1.ClusterTrustBundle, issuer *certletv1.CertletClusterIssuer, ca *rotation.IssuingCA) *certificatesv1.ClusterTrustBundle {
	lost := rootsIn(current).Without(func(root *x509.Certificate) bool {
		return ca.History.Distrusted.Has(root) || !slices.ContainsFunc(issuer.Status.Roots, func(listed certletv1.RootStatus) bool {
			return listed.Fingerprint == pki.Fingerprint(root)
		})
	})
	bundle := current.DeepCopy()
	bundle.Name = podcert.BundleName(issuer.Name)
	metav1.SetMetaDataLabel(&bundle.ObjectMeta, certletv1.ManagedByLabel, certletv1.ManagedBy)
	bundle.OwnerReferences = []metav1.OwnerReference{kube.OwnerReference(issuer)}
	bundle.Spec.SignerName = podcert.SignerName(client.ObjectKeyFromObject(issuer))
	bundle.Spec.TrustBundle = string(ca.Roots().With(lost...).PEM())
	return bundle
}

func rootsIn(bundle *certificatesv1.ClusterTrustBundle) pki.Certificates {
	roots, _ := pki.ParseCertificates([]byte(bundle.Spec.TrustBundle)) // the API server stores only certificates
	return roots
}
