// Package misplaced warns of an annotation that certlet knows, in a place where it has no effect.
package misplaced

import (
	"context"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/target"
)

// Options are the controller's dependencies and settings.
type Options struct {
	Cluster *kube.Cluster
	Targets *target.Store
	// OpenShift turns on OpenShift's spellings of the annotations.
	OpenShift bool
	// Plugin leaves out the kinds that a plugin install has no right to read.
	Plugin bool
}

type reconciler struct {
	Options
	// watched has an empty object for each cache that holds a kind. Secrets are in two.
	watched map[string][]client.Object
}

// New returns the controller. It looks only at kinds that other controllers cache anyway.
func New(options Options) kube.Loop {
	r := &reconciler{Options: options, watched: map[string][]client.Object{}}
	kinds := []client.Object{
		&corev1.Secret{}, kube.Metadata(&corev1.Secret{}), kube.Metadata(&corev1.Service{}), kube.Metadata(&corev1.ConfigMap{}),
		&cmapi.Certificate{}, &certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}, &certletv1.CertificateImport{},
	}
	for _, kind := range target.Callers {
		kinds = append(kinds, kube.Metadata(kind.New()))
	}
	controller := kube.Controller[kube.NoMemory]{Name: "misplaced", Feeds: r.watch(kinds...), Reconcile: r.reconcile}
	if !r.Plugin {
		controller.Feeds = append(controller.Feeds, r.watch(&cmapi.Issuer{}, &cmapi.ClusterIssuer{}, &networkingv1.Ingress{})...)
		controller.Optional = []kube.Optional{
			{CRD: kube.GatewayCRD, Feeds: r.watch(&gatewayv1.Gateway{})},
			{CRD: kube.ListenerSetCRD, Feeds: r.watch(&gatewayv1.ListenerSet{})},
		}
	}
	return controller.Loop(r.Cluster)
}

// watch queues the objects that have, or had, an annotation which may be misplaced.
func (r *reconciler) watch(kinds ...client.Object) []kube.Feed {
	var feeds []kube.Feed
	for _, empty := range kinds {
		kind := kube.Metadata(empty).Kind
		r.watched[kind] = append(r.watched[kind], empty)
		feeds = append(feeds, kube.Watch(r.Cluster, empty, func(obj client.Object, q kube.Queue) {
			if worst := (place{kind: kind, Object: obj, openShift: r.OpenShift, callsNothing: mayCallNothing(kind)}); len(worst.misplaced()) > 0 {
				q.Add(kube.Key{Kind: kind, ObjectKey: client.ObjectKeyFromObject(obj)})
			}
		}))
	}
	return feeds
}

// mayCallNothing leaves out webhook configurations, since some operators fill theirs in later.
func mayCallNothing(kind string) bool {
	return kind == string(target.CRD) || kind == string(target.APIService)
}

func (r *reconciler) reconcile(ctx context.Context, pass *kube.Pass[kube.NoMemory]) error {
	for _, empty := range r.watched[pass.Key.Kind] {
		obj := empty.DeepCopyObject().(client.Object)
		if found, err := pass.Load(ctx, obj); err != nil {
			return err
		} else if !found {
			continue
		}
		p := place{kind: pass.Key.Kind, Object: obj, openShift: r.OpenShift}
		if mayCallNothing(p.kind) {
			t, err := r.Targets.Get(kube.Untracked(ctx), target.KeyFrom(pass.Key))
			if err != nil {
				return err
			}
			p.callsNothing = t != nil && len(t.Entries) == 0
		}
		pass.Warn(obj, p.misplaced()...)
	}
	return nil
}
