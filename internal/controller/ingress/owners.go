package ingress

import (
	"fmt"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

// One frontend controls a Certificate. When a frontend of another kind asks for the same Secret,
// as in a move from an Ingress to a Gateway, it becomes an heir: an owner that is not the
// controller. The garbage collector then spares the Certificate, and any Secret that it owns,
// when the first one is deleted, even while certlet is down. The heir takes control afterwards.
//
// Two of one kind often share a Secret for good. They get no heir, because after a move back to
// cert-manager nobody would take control.

// holders returns the frontends that control the Certificate or are its heirs.
func holders(crt metav1.Object) []metav1.OwnerReference {
	_, hasHeirs := crt.GetAnnotations()[certletv1.HeirsAnnotation]
	return slices.DeleteFunc(slices.Clone(crt.GetOwnerReferences()), func(owner metav1.OwnerReference) bool {
		return !isFrontend(owner) || !hasHeirs && !controls(owner)
	})
}

func controls(owner metav1.OwnerReference) bool { return ptr.Deref(owner.Controller, false) }

// claim returns what an existing Certificate should become for a frontend that wants it, and
// a Problem if it is another's.
func claim(f frontend, current, wanted *cmapi.Certificate) (*cmapi.Certificate, *problem.Problem) {
	controller, holds := metav1.GetControllerOfNoCopy(current), kube.HasOwner(holders(current), f.owner.UID)
	switch {
	case metav1.IsControlledBy(current, f.object):
		return updated(current, wanted), nil
	case controller == nil && holds:
		next := without(updated(current, wanted), f)
		next.OwnerReferences = append(next.OwnerReferences, f.owner)
		return next, nil
	case controller == nil || !isFrontend(*controller) || controller.Kind == f.owner.Kind && !holds:
		return current, problem.New("NotOwned", "Certificate %q %s, so this %s leaves it as it is; choose another Secret, or drop the issuer annotation",
			current.Name, whose(controller), f.owner.Kind)
	}
	next := current.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, certletv1.HeirsAnnotation, "true")
	if !kube.HasOwner(next.OwnerReferences, f.owner.UID) {
		next.OwnerReferences = append(next.OwnerReferences, kube.OwnerReference(f.object))
	}
	return next, problem.New("NotOwned", "Certificate %q %s, which decides its names and issuer. This %s takes it over when that one is deleted or no longer asks for it",
		current.Name, whose(controller), f.owner.Kind)
}

func whose(controller *metav1.OwnerReference) string {
	if controller == nil {
		return "was not made for an Ingress, Gateway or ListenerSet"
	}
	return fmt.Sprintf("belongs to %s %q", controller.Kind, controller.Name)
}

// parting is what a frontend does with a Certificate that it may have no more use for.
type parting int

const (
	stay parting = iota
	// leave takes the frontend out of the Certificate's owners.
	leave
	discard
)

func partingFrom(f frontend, crt *cmapi.Certificate) parting {
	all := holders(crt)
	switch {
	case !kube.HasOwner(all, f.owner.UID) || crt.DeletionTimestamp != nil || f.asks && slices.Contains(f.named, crt.Name):
		return stay
	case len(all) > 1 || !metav1.IsControlledBy(crt, f.object) && metav1.GetControllerOfNoCopy(crt) != nil:
		return leave
	case f.asks:
		return discard
	default:
		return stay // one that stops asking keeps its Certificates, as under cert-manager
	}
}

// without returns a copy of the Certificate that f does not own.
func without(crt *cmapi.Certificate, f frontend) *cmapi.Certificate {
	next := crt.DeepCopy()
	next.OwnerReferences = slices.DeleteFunc(next.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == f.owner.UID })
	if len(slices.DeleteFunc(holders(next), controls)) == 0 {
		delete(next.Annotations, certletv1.HeirsAnnotation)
	}
	return next
}
