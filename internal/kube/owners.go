package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Ownership is how an object owns a Secret.
type Ownership int

const (
	// AsOwner only has the Secret deleted with its owner.
	AsOwner Ownership = iota
	// AsController also marks the owner as the Secret's controller, unless it has another.
	AsController
)

// OwnerReference refers to owner, without blockOwnerDeletion. Where the API server
// enforces owner reference permissions, that field needs a right over each kind of
// owner, and is refused for up to 30 s after the owner's CRD is created.
func OwnerReference(owner client.Object) metav1.OwnerReference {
	apiVersion, kind := gvkOf(owner).ToAPIVersionAndKind()
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}
}

// AppliedOwnerReference is OwnerReference for a server-side apply.
func AppliedOwnerReference(owner client.Object) *metav1ac.OwnerReferenceApplyConfiguration {
	ref := OwnerReference(owner)
	return metav1ac.OwnerReference().WithAPIVersion(ref.APIVersion).WithKind(ref.Kind).WithName(ref.Name).WithUID(ref.UID)
}

// AddOwner calls ConfirmOwner, and adds its reference to what is about to be applied
// over current, which may be nil.
func (s *Secrets) AddOwner(ctx context.Context, desired *corev1ac.SecretApplyConfiguration, current *corev1.Secret, owner client.Object, as Ownership) error {
	if err := s.ConfirmOwner(ctx, current, owner); err != nil {
		return err
	}
	applied := AppliedOwnerReference(owner)
	if as == AsController {
		var other *metav1.OwnerReference
		if current != nil {
			other = metav1.GetControllerOfNoCopy(current)
		}
		applied.WithController(other == nil || other.UID == owner.GetUID())
	}
	desired.WithOwnerReferences(applied)
	return nil
}

// ConfirmOwner is [Cluster.ConfirmOwner] for a Secret that may be nil.
func (s *Secrets) ConfirmOwner(ctx context.Context, secret *corev1.Secret, owner client.Object) error {
	if secret == nil {
		return nil
	}
	return s.cluster.ConfirmOwner(ctx, secret, owner)
}

// ConfirmOwner returns a conflict if obj lacks a reference to
// owner and the API server shows owner as deleted or being deleted. Call it before
// adding that reference. Deleting owner with --cascade=orphan removes the reference,
// possibly before the cache shows the deletion, and putting it back would get obj
// garbage-collected.
func (c *Cluster) ConfirmOwner(ctx context.Context, obj, owner client.Object) error {
	if HasOwner(obj.GetOwnerReferences(), owner.GetUID()) {
		return nil
	}
	live := Metadata(owner)
	if err := c.Live.Get(ctx, client.ObjectKeyFromObject(owner), live); client.IgnoreNotFound(err) != nil {
		return err
	}
	if live.UID != owner.GetUID() || live.DeletionTimestamp != nil {
		return apierrors.NewConflict(schema.GroupResource{Resource: kindOf(obj)}, obj.GetName(), errors.New("its owner has been deleted"))
	}
	return nil
}

// HasOwner reports whether owners holds a reference to the object of that UID.
func HasOwner(owners []metav1.OwnerReference, uid types.UID) bool {
	return slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool { return ref.UID == uid })
}
