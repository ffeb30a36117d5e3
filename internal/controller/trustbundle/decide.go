package trustbundle

import (
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/rotation"
)

// desired returns the issuer's bundle as it should be. current is empty if there is none.
func desired(current *certificatesv1.ClusterTrustBundle, issuer *certletv1.CertletClusterIssuer, ca *rotation.IssuingCA) *certificatesv1.ClusterTrustBundle {
	bundle := current.DeepCopy()
	bundle.Name = podcert.BundleName(issuer.Name)
	metav1.SetMetaDataLabel(&bundle.ObjectMeta, certletv1.ManagedByLabel, certletv1.ManagedBy)
	bundle.OwnerReferences = []metav1.OwnerReference{kube.OwnerReference(issuer)}
	bundle.Spec.SignerName = podcert.SignerName(client.ObjectKeyFromObject(issuer))
	roots := authority.RootsToPublish(issuer, ca, rootsIn(current))
	if roots.Contains(pki.NoRoot()) {
		roots = pki.Certificates{pki.NoRootCA()}
	}
	bundle.Spec.TrustBundle = string(roots.PEM())
	return bundle
}

// loadTime is how long the bundle of an issuer that has pods needs to reach those that mount it by
// name. Someone who has shortened the settle time or the overlap has said that their pods are quicker.
func loadTime(issuer *certletv1.CertletClusterIssuer, settle time.Duration) time.Duration {
	if overlap := issuer.Spec.Overlap; settle < rotation.DefaultSettle || overlap != nil && overlap.Duration < rotation.DefaultSettle {
		return 0
	}
	return podcert.BundleCacheTime + mountLag
}

// mountLag is the longest that a kubelet takes to write a volume again.
const mountLag = 90 * time.Second

func rootsIn(bundle *certificatesv1.ClusterTrustBundle) pki.Certificates {
	roots, _ := pki.ParseCertificates([]byte(bundle.Spec.TrustBundle)) // the API server stores only certificates
	return roots
}
