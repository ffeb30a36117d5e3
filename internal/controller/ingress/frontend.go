package ingress

import (
	"maps"

	cmacme "github.com/cert-manager/cert-manager/pkg/apis/acme/v1"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

const (
	ingressKind     = "Ingress"
	gatewayKind     = "Gateway"
	listenerSetKind = "ListenerSet"
)

// isFrontend goes by the group too, since Istio also has a kind named Gateway.
func isFrontend(owner metav1.OwnerReference) bool {
	switch group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group; owner.Kind {
	case ingressKind:
		// Long ago cert-manager made Certificates for the Ingresses of the group "extensions".
		return group == networkingv1.GroupName || group == "extensions"
	case gatewayKind, listenerSetKind:
		return group == gatewayv1.GroupName
	default:
		return false
	}
}

// frontend is what an Ingress, a Gateway and a ListenerSet have in common.
type frontend struct {
	object client.Object
	// owner is the reference by which it controls a Certificate.
	owner metav1.OwnerReference
	// asks tells whether it wants Certificates at all.
	asks bool
	// annotations include those that a ListenerSet takes from its Gateway.
	annotations map[string]string
	// solver has the annotations for a new Certificate.
	solver map[string]string

	entries []entry
	// named has every Secret in the spec, also those with no entry, so that a typo deletes
	// no Certificate.
	named []string
	// skipped says why parts of the spec have no entry, which matters only if it asks.
	skipped []*problem.Problem
	// notes are the problems that matter whether or not it asks.
	notes []*problem.Problem
}

// entry is a Secret, and the hosts that it must serve.
type entry struct {
	secret string
	hosts  []string
}

// newFrontend fills in what does not depend on obj's kind.
func newFrontend(obj client.Object) frontend {
	owner := kube.OwnerReference(obj)
	owner.Controller = new(true)
	return frontend{object: obj, owner: owner, asks: namesIssuer(obj.GetAnnotations()), annotations: obj.GetAnnotations(), solver: solverAnnotations(obj)}
}

func badConfig(format string, args ...any) *problem.Problem {
	return problem.New("BadConfig", format, args...)
}

// solverAnnotations are for ACME, which certlet does not serve. certlet sets them
// because cert-manager does so only when it creates a Certificate, and would not add
// them if it took this one over.
func solverAnnotations(obj client.Object) map[string]string {
	given := obj.GetAnnotations()
	annotations := map[string]string{
		cmacme.ACMECertificateHTTP01IngressClassOverride:     given[cmapi.IngressACMEIssuerHTTP01IngressClassAnnotationKey],
		cmacme.ACMECertificateHTTP01IngressClassNameOverride: given[cmapi.IngressACMEIssuerHTTP01IngressClassNameAnnotationKey],
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	if given[cmacme.IngressEditInPlaceAnnotationKey] == "true" {
		annotations[cmacme.ACMECertificateHTTP01IngressNameOverride] = obj.GetName()
		annotations[cmapi.IssueTemporaryCertificateAnnotation] = "true"
	}
	return annotations
}
