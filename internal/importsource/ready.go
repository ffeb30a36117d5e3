package importsource

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// Ready reports whether the import's status says that its present spec works.
func Ready(imp *certletv1.CertificateImport) bool {
	ready := meta.FindStatusCondition(imp.Status.Conditions, certletv1.ConditionReady)
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == imp.Generation
}
