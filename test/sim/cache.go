package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

// objectCache is one of certlet's two caches. It selects and slims objects by the
// real one's options.
type objectCache struct {
	// Cache is nil, so a method that is not simulated panics.
	cache.Cache
	options cache.Options
	// fetch copies as much of an object as the cache would ask the API server for.
	fetch func(client.Object) client.Object

	mu        sync.Mutex
	informers map[string]*informer
}

// informer is a cache's objects of one kind, and those who watch them.
type informer struct {
	// Informer is nil, so a method that is not simulated panics.
	cache.Informer
	objects map[kube.Key]client.Object

	// mu is for the start of a process, when its watches all register at once.
	mu       sync.Mutex
	handlers []toolscache.ResourceEventHandler
	indexes  map[string]client.IndexerFunc
}

// newCaches returns caches that hold what the server does.
func newCaches(s *server) (objects, metadata *objectCache) {
	objects = &objectCache{options: kube.CacheOptions(nil), fetch: clone, informers: map[string]*informer{}}
	metadata = &objectCache{
		options: kube.MetadataCacheOptions(nil), informers: map[string]*informer{},
		fetch: func(obj client.Object) client.Object { return metadataOf(obj) },
	}
	for key, obj := range s.objects {
		objects.observe(Change{Key: key, After: obj})
		metadata.observe(Change{Key: key, After: obj})
	}
	return objects, metadata
}

func (c *objectCache) informer(kind string) *informer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.informers[kind] == nil {
		c.informers[kind] = &informer{objects: map[kube.Key]client.Object{}, indexes: map[string]client.IndexerFunc{}}
	}
	return c.informers[kind]
}

// view is obj as the cache holds it, or nil if it does not.
func (c *objectCache) view(obj client.Object) client.Object {
	if obj == nil {
		return nil
	}
	for kind, only := range c.options.ByObject {
		if kindOf(kind) == kindOf(obj) && !only.Label.Matches(labels.Set(obj.GetLabels())) {
			return nil
		}
	}
	slim, err := c.options.DefaultTransform(c.fetch(obj))
	utilruntime.Must(err)
	return slim.(client.Object)
}

// observe takes a change in. An object whose labels no longer fit counts as deleted.
func (c *objectCache) observe(change Change) {
	i := c.informer(change.Key.Kind)
	before, after := i.objects[change.Key], c.view(change.After)
	if after == nil {
		delete(i.objects, change.Key)
	} else {
		i.objects[change.Key] = after
	}
	for _, handler := range i.handlers {
		switch {
		case before != nil && after != nil:
			handler.OnUpdate(before, after)
		case after != nil:
			handler.OnAdd(after, false)
		case before != nil:
			handler.OnDelete(before)
		}
	}
}

func (c *objectCache) Get(_ context.Context, name client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	key := kube.Key{Kind: kindOf(obj), ObjectKey: name}
	cached := c.informer(key.Kind).objects[key]
	if cached == nil {
		return apierrors.NewNotFound(resourceOf(key), key.Name)
	}
	if !ptr.Deref(new(client.GetOptions).ApplyOptions(opts).UnsafeDisableDeepCopy, false) {
		cached = clone(cached)
	}
	assign(obj, cached)
	return nil
}

func (c *objectCache) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	i, options := c.informer(kindOf(list)), new(client.ListOptions).ApplyOptions(opts)
	selects, err := i.selector(options)
	if err != nil {
		return err
	}
	var items []runtime.Object
	for _, key := range slices.SortedFunc(maps.Keys(i.objects), compareKeys) {
		switch obj := i.objects[key]; {
		case !selects(obj):
		case ptr.Deref(options.UnsafeDisableDeepCopy, false):
			items = append(items, obj)
		default:
			items = append(items, clone(obj))
		}
	}
	return meta.SetList(list, items)
}

func (i *informer) selector(options *client.ListOptions) (func(client.Object) bool, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	var tests []func(client.Object) bool
	if options.Namespace != "" {
		tests = append(tests, func(obj client.Object) bool { return obj.GetNamespace() == options.Namespace })
	}
	if options.LabelSelector != nil {
		tests = append(tests, func(obj client.Object) bool { return options.LabelSelector.Matches(labels.Set(obj.GetLabels())) })
	}
	if options.FieldSelector != nil {
		for _, wanted := range options.FieldSelector.Requirements() {
			values := i.indexes[wanted.Field]
			if values == nil {
				return nil, fmt.Errorf("there is no index of field %q", wanted.Field)
			}
			tests = append(tests, func(obj client.Object) bool { return slices.Contains(values(obj), wanted.Value) })
		}
	}
	return func(obj client.Object) bool {
		return !slices.ContainsFunc(tests, func(passes func(client.Object) bool) bool { return !passes(obj) })
	}, nil
}

func (c *objectCache) IndexField(_ context.Context, obj client.Object, field string, values client.IndexerFunc) error {
	i := c.informer(kindOf(obj))
	i.mu.Lock()
	defer i.mu.Unlock()
	i.indexes[field] = values
	return nil
}

func (c *objectCache) GetInformer(_ context.Context, obj client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return c.informer(kindOf(obj)), nil
}

func (i *informer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	for _, obj := range i.objects {
		handler.OnAdd(obj, true)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.handlers = append(i.handlers, handler)
	return synced{}, nil
}

func (*informer) HasSynced() bool { return true }

type synced struct {
	toolscache.ResourceEventHandlerRegistration
}

func (synced) HasSynced() bool { return true }
