package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/certlet/certlet/internal/problem"
)

// Cluster is a controller's view of the cluster. Reads come from the caches. A
// kind whose CRD is absent reads as having no objects, so no controller waits
// for a CRD. Under the context of a pass, the loop sees each read and write.
type Cluster struct {
	client.Client
	// Live reads from the API server.
	Live    client.Reader
	Secrets *Secrets
	Events  Events
	Now     func() time.Time
	// Activity tells when the controllers have nothing left to do.
	Activity Activity

	objects, metadata cache.Cache
	namespaces        []string
	mayList           MayList
	passListeners     passListeners

	mu sync.Mutex
	// indexes are added on a kind's first use, since its CRD may come late.
	indexes map[string][]index
}

// Connection is what a Cluster is made of.
type Connection struct {
	Writer client.Client
	Live   client.Reader
	// Objects and Metadata are the two caches that CacheOptions describes.
	Objects, Metadata cache.Cache
	Recorder          Recorder
	Now               func() time.Time
	// Namespaces, if any, are all that certlet serves.
	Namespaces []string
	// MayList opens Gates. Without it they stay closed.
	MayList MayList
}

// Connect makes a Cluster of its parts.
func Connect(conn Connection) *Cluster {
	c := &Cluster{
		Client: client.WithFieldOwner(conn.Writer, FieldManager), Live: conn.Live, Events: Events{conn.Recorder}, Now: conn.Now,
		objects: conn.Objects, metadata: conn.Metadata, namespaces: conn.Namespaces, mayList: conn.MayList, indexes: map[string][]index{},
	}
	c.Secrets = newSecrets(c)
	return c
}

type index struct {
	obj    client.Object
	field  string
	values client.IndexerFunc
}

// NewCluster needs a manager that was made with CacheOptions(namespaces).
func NewCluster(mgr manager.Manager, namespaces []string) (*Cluster, error) {
	options := MetadataCacheOptions(namespaces)
	options.Scheme, options.Mapper, options.HTTPClient = mgr.GetScheme(), mgr.GetRESTMapper(), mgr.GetHTTPClient()
	metadata, err := cache.New(mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	c := Connect(Connection{
		Writer: mgr.GetClient(), Live: mgr.GetAPIReader(), Objects: mgr.GetCache(), Metadata: metadata,
		Now: time.Now, Namespaces: namespaces, MayList: tryListing(mgr.GetAPIReader(), mgr.GetRESTMapper(), namespaces),
	})
	sender := newEventSender(newEventWriter(core), &c.Activity, mgr.GetLogger())
	c.Events = Events{sender}
	return c, errors.Join(mgr.Add(managedCache{metadata}), mgr.Add(sender))
}

// managedCache has the manager start a cache before any controller.
type managedCache struct{ cache.Cache }

func (m managedCache) GetCache() cache.Cache { return m.Cache }

// Index lets List select obj's kind by field. Call it before the manager starts.
func (c *Cluster) Index(obj client.Object, field string, values client.IndexerFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind := kindOf(obj)
	c.indexes[kind] = append(c.indexes[kind], index{obj, field, values})
}

func (c *Cluster) addIndexes(ctx context.Context, kind string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.indexes[kind]) > 0 {
		next := c.indexes[kind][0]
		if err := c.cacheFor(next.obj).IndexField(ctx, next.obj, next.field, next.values); err != nil {
			return err
		}
		c.indexes[kind] = c.indexes[kind][1:]
	}
	return nil
}

// Get reads one object from the cache.
func (c *Cluster) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if err := c.checkServed(key.Namespace); err != nil {
		return err
	}
	read := Key{kindOf(obj), key}
	if err := Track(ctx, read); err != nil {
		return err
	}
	err := onceFilled(ctx, func(ctx context.Context) error { return c.cacheFor(obj).Get(ctx, key, obj, opts...) })
	if meta.IsNoMatchError(err) {
		return apierrors.NewNotFound(schema.GroupResource{Resource: read.Kind}, key.Name)
	} else if err != nil {
		return err
	}
	return checkFresh(ctx, read, obj.GetResourceVersion())
}

// List reads from the cache. The loop tracks only a list of a whole namespace
// or of the whole cluster, not one that selects by field.
func (c *Cluster) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := new(client.ListOptions).ApplyOptions(opts)
	if err := c.checkServed(options.Namespace); err != nil {
		return err
	}
	kind := strings.TrimSuffix(kindOf(list), "List")
	var err error
	if options.FieldSelector == nil {
		err = Track(ctx, Key{kind, client.ObjectKey{Namespace: options.Namespace}})
	} else {
		err = onceFilled(ctx, func(ctx context.Context) error { return c.addIndexes(ctx, kind) })
	}
	if err == nil {
		err = onceFilled(ctx, func(ctx context.Context) error { return c.cacheFor(list).List(ctx, list, opts...) })
	}
	if meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

// Create creates obj.
func (c *Cluster) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return noteWrite(ctx, obj, "create", c.Client.Create(ctx, obj, opts...))
}

// Patch patches obj.
func (c *Cluster) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return noteWrite(ctx, obj, "update", c.Client.Patch(ctx, obj, patch, opts...))
}

// Delete deletes obj.
func (c *Cluster) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return noteRefusal(ctx, obj, "delete", c.Client.Delete(ctx, obj, opts...))
}

// Status writes statuses.
func (c *Cluster) Status() client.SubResourceWriter { return statusWriter{c.Client.Status()} }

type statusWriter struct{ client.SubResourceWriter }

func (w statusWriter) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	return noteWrite(ctx, obj, WriteStatus, w.SubResourceWriter.Update(ctx, obj, opts...))
}

// Serves reports whether certlet may work in the namespace.
func (c *Cluster) Serves(namespace string) bool {
	return namespace == "" || len(c.namespaces) == 0 || slices.Contains(c.namespaces, namespace)
}

func (c *Cluster) checkServed(namespace string) error {
	if c.Serves(namespace) {
		return nil
	}
	return problem.New("NamespaceNotServed", "certlet does not serve namespace %q; add it to --namespaces", namespace)
}

func (c *Cluster) cacheFor(obj runtime.Object) cache.Cache {
	switch obj.(type) {
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return c.metadata
	default:
		return c.objects
	}
}

// Metadata stands for obj's kind where only names, versions and certlet's
// annotations are to be cached.
func Metadata(obj client.Object) *metav1.PartialObjectMetadata {
	partial := new(metav1.PartialObjectMetadata)
	partial.SetGroupVersionKind(gvkOf(obj))
	return partial
}

func kindOf(obj runtime.Object) string { return gvkOf(obj).Kind }

func gvkOf(obj runtime.Object) schema.GroupVersionKind {
	gvk, err := apiutil.GVKForObject(obj, Scheme())
	if err != nil {
		panic(fmt.Sprintf("%T is not in the scheme: %v", obj, err))
	}
	return gvk
}
