package ingress

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/certlet/certlet/internal/problem"
)

// load has get read a frontend of that kind, and reports whether it exists.
func (r *reconciler) load(ctx context.Context, kind string, get func(client.Object) (bool, error)) (frontend, bool, error) {
	switch kind {
	case gatewayKind:
		gateway := new(gatewayv1.Gateway)
		found, err := get(gateway)
		return fromGateway(gateway), found, err
	case listenerSetKind:
		set := new(gatewayv1.ListenerSet)
		if found, err := get(set); !found {
			return frontend{}, false, err
		}
		f, err := r.withParent(ctx, set)
		return f, err == nil, err
	default:
		ingress := new(networkingv1.Ingress)
		found, err := get(ingress)
		return fromIngress(ingress), found, err
	}
}

// withParent reads what a ListenerSet that names no issuer needs to get its Gateway's.
func (r *reconciler) withParent(ctx context.Context, set *gatewayv1.ListenerSet) (frontend, error) {
	f := fromListenerSet(set)
	parent, isGateway := parentOf(set)
	if f.asks || !isGateway {
		return f, nil
	}
	gateway, namespace := new(gatewayv1.Gateway), new(corev1.Namespace)
	err := r.cluster.Get(ctx, parent, gateway)
	if fault := problem.From(err); fault != nil {
		return notInheriting(f, problem.New(fault.Reason, "This ListenerSet names no issuer, and that of Gateway %s cannot be read: %s", parent, fault.Message)), nil
	}
	if err == nil {
		err = r.cluster.Get(ctx, client.ObjectKey{Name: set.Namespace}, namespace)
	}
	if err != nil {
		return f, client.IgnoreNotFound(err)
	}
	return inherit(f, gateway, namespace.Labels), nil
}
