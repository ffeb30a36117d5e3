package kube

import (
	"maps"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// DefaultIssuerAnnotation on an Ingress asks for certificates from the
// default issuer, whatever its type.
const DefaultIssuerAnnotation = "kubernetes.io/tls-acme"

// slimFrontend keeps of an Ingress, Gateway or ListenerSet what Certificates are made from,
// and of one that cannot be asking for any only its identity. It leaves other kinds alone.
func slimFrontend(obj client.Object) {
	switch obj := obj.(type) {
	case *networkingv1.Ingress:
		obj.Spec, obj.Status = networkingv1.IngressSpec{TLS: obj.Spec.TLS}, networkingv1.IngressStatus{}
		if keepAskingAnnotations(&obj.ObjectMeta); obj.Annotations == nil {
			obj.Labels, obj.Spec = nil, networkingv1.IngressSpec{}
		}
	case *gatewayv1.Gateway:
		obj.Spec = gatewayv1.GatewaySpec{Listeners: slimListeners(obj.Spec.Listeners), AllowedListeners: obj.Spec.AllowedListeners}
		obj.Status = gatewayv1.GatewayStatus{}
		if keepAskingAnnotations(&obj.ObjectMeta); obj.Annotations == nil {
			obj.Labels, obj.Spec = nil, gatewayv1.GatewaySpec{}
		}
	case *gatewayv1.ListenerSet:
		// One with no annotation may still ask, through its Gateway's.
		obj.Spec.Listeners, obj.Status = slimListeners(obj.Spec.Listeners), gatewayv1.ListenerSetStatus{}
		keepAskingAnnotations(&obj.ObjectMeta)
	}
}

func keepAskingAnnotations(meta *metav1.ObjectMeta) {
	maps.DeleteFunc(meta.Annotations, func(key, _ string) bool {
		return !mayAsk(strings.TrimPrefix(key, "acme.")) && key != DefaultIssuerAnnotation
	})
	if len(meta.Annotations) == 0 {
		meta.Annotations = nil
	}
}

func slimListeners[L gatewayv1.Listener | gatewayv1.ListenerEntry](listeners []L) []L {
	for i := range listeners {
		listener := gatewayv1.Listener(listeners[i])
		listener.AllowedRoutes = nil
		if listener.TLS != nil {
			listener.TLS.Options = nil
		}
		listeners[i] = L(listener)
	}
	return listeners
}
