// Package publish keeps a cluster issuer's roots in a ConfigMap in each namespace that it selects.
//
// A key with no namespace is an issuer's. Any other is a ConfigMap's, and its pass decides
// for all the issuers that want that name there.
package publish

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/published"
)

// Options are the controller's dependencies and settings.
type Options struct {
	Cluster     *kube.Cluster
	Authorities *authority.Store
	TrustSettle time.Duration
}

type reconciler struct {
	Options
	namespaces *kube.Namespaces
	reader     *Reader
}

// memory is what one pass of a ConfigMap leaves for the next.
type memory struct {
	// last is the ConfigMap as it was last read or written, or nil.
	last *corev1.ConfigMap
	// marked is its last version that had a mark.
	marked *corev1.ConfigMap
}

func (m *memory) keep(configMap *corev1.ConfigMap) {
	if m.last = configMap; configMap == nil {
		return
	}
	configMap.ManagedFields = nil
	if published.IssuerOf(configMap) != "" {
		m.marked = configMap
	}
}

type pass = kube.Pass[memory]

// New returns the controller, which acts in both modes, and the Reader of its ConfigMaps.
func New(options Options) (kube.Loop, *Reader) {
	c := options.Cluster
	r := &reconciler{options, kube.NewNamespaces(c), newReader(options)}
	return kube.Controller[memory]{
		Name:    "publish",
		Workers: 1, // so the issuers' passes come one at a time, as kube.Namespaces needs
		Backlog: &r.reader.backlog,
		Feeds: []kube.Feed{
			r.namespaces.Feed(r.queueNamespace),
			kube.Watch(c, &clusterIssuer{}, func(issuer *clusterIssuer, q kube.Queue) {
				if issuer.Spec.Publish != nil {
					q.Add(kube.KeyOf(issuer))
				}
			}),
			// This finds those that were dropped from a spec while certlet was not running.
			kube.Watch(c, kube.Metadata(&corev1.ConfigMap{}), func(configMap *metav1.PartialObjectMetadata, q kube.Queue) {
				if published.IssuerOf(configMap) != "" {
					q.Add(kube.KeyOf(configMap))
				}
			}),
		},
		Reads: []client.Object{&clusterIssuer{}, &corev1.Secret{}, kube.Metadata(&corev1.ConfigMap{})},
		Reconcile: func(ctx context.Context, pass *pass) error {
			if pass.Key.Namespace == "" {
				return r.reconcileIssuer(ctx, pass)
			}
			return r.reconcileConfigMap(ctx, pass)
		},
	}.Loop(c), r.reader
}

// issuers lists the cluster issuers, which are shared with the cache.
func (r *reconciler) issuers(ctx context.Context) ([]clusterIssuer, error) {
	var list certletv1.CertletClusterIssuerList
	err := r.Cluster.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// queueNamespace goes ahead of a rotation's writes, since a new namespace's pods cannot start without the ConfigMap.
func (r *reconciler) queueNamespace(ctx context.Context, namespace string, q kube.Queue) {
	issuers, _ := r.issuers(ctx) // a pass has listed them already, so the cache is filled
	for i := range issuers {
		if name := nameOf(&issuers[i]); name != "" {
			q.AddAt(kube.Urgent, kube.NewKey(namespace, name))
		}
	}
}

// reconcileIssuer follows the namespaces while any issuer publishes, and queues this one's ConfigMaps.
func (r *reconciler) reconcileIssuer(ctx context.Context, pass *pass) error {
	issuers, err := r.issuers(kube.Untracked(ctx))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(issuers, func(issuer clusterIssuer) bool { return nameOf(&issuer) != "" }) {
		return r.namespaces.Drop(ctx)
	}
	issuer := new(clusterIssuer)
	if found, err := pass.Load(ctx, issuer); !found || nameOf(issuer) == "" {
		return err
	}
	_, fault := selectorOf(issuer)
	pass.Warn(issuer, fault)
	// Those that Follow has yet to find are queued as it finds them.
	for _, namespace := range r.namespaces.Names() {
		pass.Enqueue(kube.NewKey(namespace, nameOf(issuer)))
	}
	return r.namespaces.Follow(ctx)
}

func (r *reconciler) reconcileConfigMap(ctx context.Context, pass *pass) error {
	issuers, err := r.issuers(ctx)
	if err != nil {
		return err
	}
	m, at := pass.Recall(""), place{name: pass.Key.Name}
	if namespace, seen := r.namespaces.Get(pass.Key.Namespace); seen {
		at.namespace = &namespace
	}
	current, err := r.Cluster.ConfigMap(ctx, pass.Key.ObjectKey, m.last)
	if err != nil {
		return err
	}
	m.keep(current)
	at.exists, at.holder = current != nil, holderOf(current, m.marked, issuers)

	p := decide(at, issuers)
	for _, issuer := range p.refused {
		if p.writer != nil {
			at.holder = p.writer.Name
		}
		pass.Warn(issuer, taken(pass.Key.ObjectKey, at.holder))
	}
	if p.writer != nil {
		inSync, err := r.write(ctx, pass, p.writer, m)
		r.reader.noteStates(pass.Key, p.states(pass.Key.ObjectKey, inSync))
		return refusal(pass, p.writer, err)
	}

	r.reader.noteStates(pass.Key, p.states(pass.Key.ObjectKey, false))
	if at.holder == "" {
		r.reader.forget(pass.Key)
	} else {
		r.reader.note(pass.Key, record{})
	}
	if p.remover != nil {
		return refusal(pass, p.remover, r.remove(ctx, current))
	}
	if at.holder == "" && len(p.refused) == 0 {
		pass.Forget()
	}
	return nil
}

// refusal warns the issuer of a failed write, and passes it on. A namespace can begin to
// terminate, or go, before the watch shows that.
func refusal(pass *pass, issuer *clusterIssuer, err error) error {
	if client.IgnoreNotFound(err) == nil || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	pass.Warn(issuer, problem.New("PublishFailed", "ConfigMap %s cannot be brought up to date: %v. certlet keeps trying", pass.Key, err))
	return err
}

// write puts the issuer's roots over m.last, unless nothing would change. It reports whether
// the ConfigMap is then as the issuer asks.
func (r *reconciler) write(ctx context.Context, pass *pass, issuer *clusterIssuer, m *memory) (inSync bool, _ error) {
	current := m.last
	if current != nil {
		r.reader.saw(current, issuer)
	}
	secret, state, err := r.Authorities.Read(ctx, issuer)
	if problem.From(err) != nil {
		return current != nil, nil // the issuer's status says why, and what is published is still right
	} else if secret == nil {
		return current != nil, err
	}
	configMap, err := desired(pass.Key.ObjectKey, current, issuer, state.IssuingCA(issuer, r.TrustSettle))
	if err != nil || equality.Semantic.DeepEqual(current, configMap) {
		return err == nil, err
	}
	contested := func() *problem.Problem {
		return problem.New("Contested", "Another writer keeps changing or deleting ConfigMap %s, so certlet repairs it only every %s; take it out of that tool's manifests",
			pass.Key, kube.RepairInterval)
	}
	if !pass.MayRepair(kube.AsAskedBy(secret, issuer.ResourceVersion), issuer, contested) {
		return false, nil
	}
	switch {
	case current == nil:
		err = r.Cluster.Create(ctx, configMap)
	case ptr.Deref(current.Immutable, false):
		return false, r.remove(ctx, current) // the next pass makes it anew
	default:
		if err = r.Cluster.ConfirmOwner(ctx, current, issuer); err == nil {
			err = r.Cluster.Patch(ctx, configMap, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{}))
		}
	}
	if err == nil {
		m.keep(configMap)
		r.reader.saw(configMap, issuer)
		log.FromContext(ctx).V(1).Info("published", "issuer", authority.Describe(issuer))
	}
	return err == nil, err
}

func (r *reconciler) remove(ctx context.Context, configMap *corev1.ConfigMap) error {
	if configMap.DeletionTimestamp != nil {
		return nil
	}
	return r.Cluster.Delete(ctx, configMap, client.Preconditions{UID: &configMap.UID, ResourceVersion: &configMap.ResourceVersion})
}
