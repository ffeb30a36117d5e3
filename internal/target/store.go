package target

import (
	"context"
	"slices"
	"sync"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
)

const annotatedField = "annotated"

// isAnnotated reports whether obj has an annotation that can make it a target.
func isAnnotated(obj metav1.Object) bool {
	return slices.ContainsFunc([]string{
		certletv1.InjectAnnotation, certletv1.ServingSecretAnnotation, certletv1.OpenShiftInjectAnnotation,
		cmapi.WantInjectAnnotation, cmapi.WantInjectFromSecretAnnotation, cmapi.WantInjectAPIServerCAAnnotation,
	}, func(key string) bool { _, ok := obj.GetAnnotations()[key]; return ok })
}

// Store holds the targets that have an annotation for certlet. It watches
// metadata only and fetches a target when its version changes, so other
// people's CRDs and ConfigMaps cost next to nothing.
type Store struct {
	cluster *kube.Cluster

	mu      sync.Mutex
	targets map[Key]*Target
}

// NewStore must be called before the manager starts.
func NewStore(c *kube.Cluster) *Store {
	for _, kind := range append([]Kind{ConfigMap}, Callers...) {
		c.Index(kube.Metadata(kind.New()), annotatedField, func(obj client.Object) []string {
			if !isAnnotated(obj) {
				return nil
			}
			return []string{"true"}
		})
	}
	return &Store{cluster: c, targets: map[Key]*Target{}}
}

// Feeds queues every annotated target of the kinds that is found, changes or goes.
func (s *Store) Feeds(kinds []Kind) []kube.Feed {
	var feeds []kube.Feed
	for _, kind := range kinds {
		feeds = append(feeds, kube.Watch(s.cluster, kube.Metadata(kind.New()), func(obj *metav1.PartialObjectMetadata, q kube.Queue) {
			if isAnnotated(obj) {
				q.Add(Key{kind, obj.Namespace, obj.Name}.QueueKey())
			}
		}))
	}
	return feeds
}

// Keys lists the annotated targets of the kinds.
func (s *Store) Keys(ctx context.Context, kinds []Kind) ([]Key, error) {
	var keys []Key
	for _, kind := range kinds {
		var list metav1.PartialObjectMetadataList
		gvk := kube.Metadata(kind.New()).GroupVersionKind()
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		if err := s.cluster.List(ctx, &list, client.MatchingFields{annotatedField: "true"}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			keys = append(keys, Key{kind, item.Namespace, item.Name})
		}
	}
	return keys, nil
}

// Get returns nil if the target is gone or has no annotation for certlet. The
// result is shared: do not change it.
func (s *Store) Get(ctx context.Context, key Key) (*Target, error) {
	name := client.ObjectKey{Namespace: key.Namespace, Name: key.Name}
	obj := key.Kind.New()
	cached := kube.Metadata(obj)
	if err := s.cluster.Get(ctx, name, cached); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	s.mu.Lock()
	known := s.targets[key]
	if !isAnnotated(cached) {
		delete(s.targets, key)
	}
	s.mu.Unlock()

	switch {
	case !isAnnotated(cached):
		return nil, nil
	case known != nil && !kube.Older(known.Meta.ResourceVersion, cached.ResourceVersion):
		return known, nil
	}
	if err := s.cluster.Live.Get(ctx, name, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return s.keep(obj), nil
}

// Patch sends the result of Target.Patch, and returns the target as it then is.
func (s *Store) Patch(ctx context.Context, key Key, patch []byte) (*Target, error) {
	obj := key.Kind.New()
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	if err := s.cluster.Patch(ctx, obj, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return nil, err
	}
	return s.keep(obj), nil
}

func (s *Store) keep(obj client.Object) *Target {
	t := From(obj)
	delete(t.Meta.Annotations, corev1.LastAppliedConfigAnnotation)
	for i := range t.Meta.ManagedFields {
		t.Meta.ManagedFields[i].FieldsV1 = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.targets[t.Key] = &t
	return &t
}
