// Package gather reads from a cluster the facts that package doctor judges.
//
// It only gets, lists, port-forwards and makes dry runs. A read that fails becomes a [doctor.Gap] and the rest go
// on; only a cluster of which nothing can be read is an error. Private keys are compared with
// their certificates and dropped.
package gather

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/target"
)

const (
	requestTimeout = 30 * time.Second
	pageSize       = 100
	// concurrency bounds the targets that are read at once, and the open port-forwards.
	concurrency = 16
)

// clusterReader reads each thing once, however many targets share it.
type clusterReader struct {
	client   client.Reader
	dryRun   client.Writer
	mapper   meta.RESTMapper
	config   *rest.Config
	forwards chan struct{}

	services     memo[target.Service, service]
	secrets      memo[types.NamespacedName, doctor.Secret]
	certificates memo[string, []doctor.Certificate]
	namespaces   memo[string, *corev1.Namespace]
	events       memo[string, []corev1.Event]
	releases     memo[types.NamespacedName, []manifest]
}

func newClusterReader(config *rest.Config) (*clusterReader, error) {
	bounded := rest.CopyConfig(config)
	bounded.Timeout = requestTimeout
	c, err := client.New(bounded, client.Options{Scheme: kube.Scheme()})
	if err != nil {
		return nil, err
	}
	return &clusterReader{client: c, dryRun: client.NewDryRunClient(c), mapper: c.RESTMapper(), config: config, forwards: make(chan struct{}, concurrency)}, nil
}

// memo runs a read once for each key. The zero value is ready to use.
type memo[K comparable, V any] struct {
	mu    sync.Mutex
	reads map[K]func() (V, error)
}

func (m *memo[K, V]) do(key K, read func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.reads == nil {
		m.reads = map[K]func() (V, error){}
	}
	if m.reads[key] == nil {
		m.reads[key] = sync.OnceValues(read)
	}
	once := m.reads[key]
	m.mu.Unlock()
	return once()
}

// set spares the read of a value that is at hand.
func (m *memo[K, V]) set(key K, value V) {
	_, _ = m.do(key, func() (V, error) { return value, nil })
}

// each visits the objects of a kind a page at a time: a cluster's CRDs can take hundreds of megabytes.
func each[T runtime.Object](ctx context.Context, c client.Reader, empty client.ObjectList, visit func(T), opts ...client.ListOption) error {
	return kube.Each(ctx, c, empty, pageSize, visit, opts...)
}

// all lists the objects of a kind.
func all[T any, P interface {
	*T
	runtime.Object
}](ctx context.Context, c client.Reader, empty client.ObjectList, opts ...client.ListOption) ([]T, error) {
	var items []T
	err := each(ctx, c, empty, func(item P) { items = append(items, *item) }, opts...)
	return items, err
}

func metadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// validKey reports whether an object of that name can exist. References and annotations may hold
// anything, and must not get into a request's path.
func validKey(key types.NamespacedName) bool {
	return len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) == 0
}

func gap(action, right string, err error) *doctor.Gap {
	g := &doctor.Gap{Action: action, Error: err.Error()}
	switch {
	case apierrors.IsForbidden(err):
		g.Error, g.Right = "forbidden.", right
	case meta.IsNoMatchError(err):
		g.Error = "its CRD is not installed."
	}
	return g
}

// gaps collects the reads that failed.
type gaps []doctor.Gap

func (g *gaps) add(gap *doctor.Gap) {
	if gap != nil {
		*g = append(*g, *gap)
	}
}

// listing records which kinds could be listed.
type listing struct {
	// namespace is empty for the whole cluster.
	namespace string
	unlisted  map[string]doctor.Gap
	// fatal is an error that every further request would meet too.
	fatal, first error
	succeeded    bool
}

func (l *listing) try(kind, resource string, list func() error) {
	if l.fatal != nil {
		return
	}
	err := list()
	// A kind that the cluster does not serve has no objects, so a missing CRD is an answer.
	if err == nil || meta.IsNoMatchError(err) {
		l.succeeded = l.succeeded || err == nil
		return
	}
	if _, unreachable := errors.AsType[*url.Error](err); unreachable && !l.succeeded || apierrors.IsUnauthorized(err) {
		l.fatal = err
	}
	if l.first == nil {
		l.unlisted, l.first = map[string]doctor.Gap{}, err
	}
	where := " across the cluster"
	if l.namespace != "" {
		where = " in " + l.namespace
	}
	l.unlisted[kind] = *gap("list "+resource, "list "+resource+where, err)
}

// err is nil if there is anything to report on.
func (l *listing) err() error {
	if l.fatal == nil && !l.succeeded {
		return fmt.Errorf("nothing could be checked: %w", l.first)
	}
	return l.fatal
}
