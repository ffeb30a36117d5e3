package ingress

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"

	cmacme "github.com/cert-manager/cert-manager/pkg/apis/acme/v1"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/certlet/certlet/internal/problem"
)

// parentOf is false if the ListenerSet is attached to something other than a Gateway.
func parentOf(set *gatewayv1.ListenerSet) (client.ObjectKey, bool) {
	ref := set.Spec.ParentRef
	key := client.ObjectKey{Namespace: cmp.Or(string(ptr.Deref(ref.Namespace, "")), set.Namespace), Name: string(ref.Name)}
	return key, ptr.Deref(ref.Group, gatewayv1.GroupName) == gatewayv1.GroupName && ptr.Deref(ref.Kind, gatewayKind) == gatewayKind
}

// fromListenerSet is the ListenerSet by itself. One that names an issuer needs no more, since
// its author could get the same Certificates with an Ingress.
func fromListenerSet(set *gatewayv1.ListenerSet) frontend {
	f := fromListeners(set, set.Spec.Listeners)
	if viaGateway, _ := strconv.ParseBool(set.Annotations[cmacme.ACMECertificateHTTP01ParentRefFallback]); viaGateway {
		parent, _ := parentOf(set)
		f.solver[cmacme.ACMECertificateHTTP01ParentRefKind] = gatewayKind
		f.solver[cmacme.ACMECertificateHTTP01ParentRefName] = parent.Name
		f.solver[cmacme.ACMECertificateHTTP01ParentRefNamespace] = parent.Namespace
	}
	return f
}

// inherit gives a ListenerSet that names no issuer that of its Gateway, if the Gateway names one
// and admits it. namespaceLabels are those of the ListenerSet's namespace.
func inherit(f frontend, gateway *gatewayv1.Gateway, namespaceLabels labels.Set) frontend {
	if !namesIssuer(gateway.Annotations) {
		return f
	}
	if err := admits(gateway, f.object.GetNamespace(), namespaceLabels); err != nil {
		return notInheriting(f, problem.New("NotAllowed", "This ListenerSet does not get the issuer of Gateway %s: %v. Have the Gateway admit it, or name an issuer here",
			client.ObjectKeyFromObject(gateway), err))
	}
	annotations := map[string]string{}
	for _, key := range []string{
		cmapi.IngressIssuerNameAnnotationKey, cmapi.IngressClusterIssuerNameAnnotationKey, cmapi.IssuerKindAnnotationKey, cmapi.IssuerGroupAnnotationKey,
	} {
		if value, ok := gateway.Annotations[key]; ok {
			annotations[key] = value
		}
	}
	maps.Copy(annotations, f.annotations)
	f.asks, f.annotations = true, annotations
	return f
}

// notInheriting notes why a ListenerSet has no issuer, unless it names no Secret and so needs none.
func notInheriting(f frontend, why *problem.Problem) frontend {
	if len(f.named) > 0 {
		f.notes = append(f.notes, why)
	}
	return f
}

func admits(gateway *gatewayv1.Gateway, namespace string, namespaceLabels labels.Set) error {
	allowed := ptr.Deref(ptr.Deref(gateway.Spec.AllowedListeners, gatewayv1.AllowedListeners{}).Namespaces, gatewayv1.ListenerNamespaces{})
	switch ptr.Deref(allowed.From, gatewayv1.NamespacesFromNone) {
	case gatewayv1.NamespacesFromAll:
		return nil
	case gatewayv1.NamespacesFromSame:
		if namespace != gateway.Namespace {
			return errors.New("its spec.allowedListeners admits only its own namespace")
		}
		return nil
	case gatewayv1.NamespacesFromSelector:
		selector, err := metav1.LabelSelectorAsSelector(allowed.Selector)
		if err != nil {
			return fmt.Errorf("the selector in its spec.allowedListeners is invalid: %w", err)
		}
		if !selector.Matches(namespaceLabels) {
			return fmt.Errorf("its spec.allowedListeners does not select namespace %q", namespace)
		}
		return nil
	default:
		return errors.New("its spec.allowedListeners admits no ListenerSet")
	}
}
