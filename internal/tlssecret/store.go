package tlssecret

import (
	"context"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
)

const (
	// IssuingManager is cert-manager's own field manager. Server-side apply removes only
	// the fields of the same manager, so under another name certlet and cert-manager could
	// not remove each other's fields after a migration.
	IssuingManager = "cert-manager-certificates-issuing"
	// OwnerManager applies an owner reference and nothing else. cert-manager
	// removes only a reference that its own field manager holds, so the two never
	// fight, and certlet in turn removes none but its own.
	OwnerManager = "certlet-delete-secret"
)

// Store writes TLS Secrets. Each write takes the Secret as it was read, which is
// nil if there was none, and fails with a conflict if it has changed since.
type Store struct{ cluster *kube.Cluster }

// NewStore must be called before the caches start.
func NewStore(c *kube.Cluster) *Store {
	indexClaims(c)
	return &Store{c}
}

// WriteIssued writes a Certificate's Secret, and returns its new resource version.
func (s *Store) WriteIssued(ctx context.Context, e Encoded, current *corev1.Secret) (string, error) {
	l := e.layout
	desired := corev1ac.Secret(l.crt.Spec.SecretName, l.crt.Namespace).
		WithLabels(l.labels).WithAnnotations(l.annotations).WithData(l.data).WithType(corev1.SecretTypeTLS)
	if current != nil {
		desired.WithType(current.Type) // a Secret's type cannot change
	}
	if l.owned {
		if err := s.cluster.Secrets.AddOwner(ctx, desired, current, l.crt, kube.AsController); err != nil {
			return "", err
		}
	}
	return s.cluster.Secrets.Apply(ctx, IssuingManager, desired, current)
}

// WriteImported writes an import's Secret as WithImport or WithImportOwner gave it,
// unless nothing would change. It updates desired from the API server's response.
func (s *Store) WriteImported(ctx context.Context, imp *certletv1.CertificateImport, desired, current *corev1.Secret) error {
	if equality.Semantic.DeepEqual(current, desired) {
		return nil
	}
	if kube.HasOwner(desired.OwnerReferences, imp.UID) {
		if err := s.cluster.Secrets.ConfirmOwner(ctx, current, imp); err != nil {
			return err
		}
	}
	return s.cluster.Secrets.Update(ctx, desired, current)
}

// WriteOwner adds or removes the owner reference to crt on a Secret that cert-manager
// writes, as crt's certlet.dev/delete-secret asks. crt must have just been read from the
// API server, for the reason that kube.Secrets.ConfirmOwner gives.
func (s *Store) WriteOwner(ctx context.Context, crt *cmapi.Certificate, current *corev1.Secret) error {
	desired := corev1ac.Secret(current.Name, current.Namespace)
	if GoesWith(crt) {
		desired.WithOwnerReferences(kube.AppliedOwnerReference(crt))
	}
	_, err := s.cluster.Secrets.Apply(ctx, OwnerManager, desired, current)
	return err
}

// GoesWith reports whether a Certificate or import asks for its Secret to be deleted with it.
func GoesWith(obj metav1.Object) bool {
	return obj.GetAnnotations()[certletv1.DeleteSecretAnnotation] == "true"
}
