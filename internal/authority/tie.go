package authority

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
)

// A CertletIssuer's CA Secret goes with the issuer, but cannot have it as an owner: the
// garbage collector would delete a restored copy at once, for the stale UID in the reference.
//
// So the issuer owns an empty Secret, the tie, and certlet deletes the CA Secret once both
// are gone. The tie is what tells a plain deletion from one with --cascade=orphan, even
// if certlet was down at the time. And the CA Secret counts as tied only while its
// annotation holds its own UID, which no restored copy has.
//
// A cluster issuer has no tie, so that its CA outlives the issuer and its CRD.

func tieMark(issuer Issuer, ca *corev1.Secret) string { return issuer.GetName() + "/" + string(ca.UID) }

func isTied(issuer Issuer, ca *corev1.Secret) bool {
	return issuer.GetNamespace() != "" && ca.Annotations[certletv1.TiedToAnnotation] == tieMark(issuer, ca)
}

// tiedIssuer names the issuer in a CA Secret's annotation, or is empty.
func tiedIssuer(ca metav1.Object) string {
	name, _, _ := strings.Cut(ca.GetAnnotations()[certletv1.TiedToAnnotation], "/")
	return name
}

// Fate is what becomes of a CA Secret whose issuer does not exist, or is being deleted.
type Fate int

const (
	// Kept is a Secret that waits for its issuer, as after a restore, or for the garbage collector.
	Kept Fate = iota
	// Released is one that stays until a user deletes it.
	Released
	// Deleted is one that goes with its issuer.
	Deleted
)

// FateOf decides on ca. tie is nil if there is none. unfinished tells that the CA has, or
// may have, a distrust under way, which deleting the issuer must not cut short.
func FateOf(gone Issuer, ca, tie *corev1.Secret, unfinished bool) Fate {
	switch {
	case !isTied(gone, ca) && slices.ContainsFunc(ca.OwnerReferences, refersTo(gone)):
		return Released // a backup from an earlier release, which the garbage collector has not got to yet
	case !isTied(gone, ca):
		return Kept
	case unfinished, tie != nil && len(tie.OwnerReferences) == 0:
		return Released
	case tie != nil:
		return Kept
	default:
		return Deleted
	}
}

// ReadTie returns the issuer's tie, or nil if there is none.
func (s *Store) ReadTie(ctx context.Context, issuer Issuer) (*corev1.Secret, error) {
	if issuer.GetNamespace() == "" {
		return nil, nil
	}
	return s.Cluster.Secrets.Get(ctx, TieKey(issuer))
}

// WriteTie makes issuer the owner of the tie that ReadTie returned.
func (s *Store) WriteTie(ctx context.Context, issuer Issuer, current *corev1.Secret) error {
	key := TieKey(issuer)
	desired := corev1ac.Secret(key.Name, key.Namespace).WithType(certletv1.TieSecretType).
		WithLabels(map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy})
	if err := s.Cluster.Secrets.AddOwner(ctx, desired, current, issuer, kube.AsOwner); err != nil {
		return err
	}
	_, err := s.Cluster.Secrets.Apply(ctx, kube.FieldManager, desired, current)
	return err
}

// MarkTied lets ca go with its issuer. Call it only once the issuer owns its tie.
func (s *Store) MarkTied(ctx context.Context, issuer Issuer, ca *corev1.Secret) error {
	if isTied(issuer, ca) && !slices.ContainsFunc(ca.OwnerReferences, refersTo(issuer)) {
		return nil
	}
	desired := untied(issuer, ca)
	metav1.SetMetaDataAnnotation(&desired.ObjectMeta, certletv1.TiedToAnnotation, tieMark(issuer, ca))
	return s.Cluster.Secrets.Update(ctx, desired, ca)
}

// refersTo matches the owner reference that earlier releases put on issuer's CA Secret.
func refersTo(issuer Issuer) func(metav1.OwnerReference) bool {
	return func(ref metav1.OwnerReference) bool {
		return ref.Kind == certletv1.IssuerKind && ref.Name == issuer.GetName()
	}
}

// untied returns a copy of ca that nothing would delete with issuer.
func untied(issuer Issuer, ca *corev1.Secret) *corev1.Secret {
	ca = ca.DeepCopy()
	ca.OwnerReferences = slices.DeleteFunc(ca.OwnerReferences, refersTo(issuer))
	delete(ca.Annotations, certletv1.TiedToAnnotation)
	return ca
}

// Release carries out that Fate. The tie goes last, as without it a tied CA would be deleted.
func (s *Store) Release(ctx context.Context, gone Issuer, ca, tie *corev1.Secret) error {
	if err := s.Cluster.Secrets.Update(ctx, untied(gone, ca), ca); err != nil || tie == nil || tie.Type != certletv1.TieSecretType {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(s.Cluster.Delete(ctx, tie, client.Preconditions{UID: &tie.UID}))
}

// Delete carries out that Fate, unless the API server has the issuer or its tie after all.
// The event that brings the cache up to date then queues another pass.
func (s *Store) Delete(ctx context.Context, gone Issuer, ca *corev1.Secret) (deleted bool, err error) {
	if err := s.Cluster.Live.Get(ctx, client.ObjectKeyFromObject(gone), kube.Metadata(gone)); !apierrors.IsNotFound(err) {
		return false, err
	}
	if tie, err := s.Cluster.Secrets.Fetch(ctx, TieKey(gone)); tie != nil || err != nil {
		return false, err
	}
	err = s.Cluster.Delete(ctx, ca, client.Preconditions{UID: &ca.UID, ResourceVersion: &ca.ResourceVersion})
	return err == nil, client.IgnoreNotFound(err)
}
