// Package gather reads from a cluster the facts that package inventory is built from.
//
// It lists each kind once, a page at a time, and keeps little of each object, so it makes no request for
// each certificate. A read that fails becomes a gap, and the rest go on.
package gather

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/problem"
)

const (
	requestTimeout = time.Minute
	pageSize       = 500
	// crdPageSize is smaller, since a CRD can take a megabyte.
	crdPageSize = 50
)

// Options say what to read.
type Options struct {
	// Namespace is empty for all of them. Cluster issuers and targets are read in either case.
	Namespace string
	// ClusterResourceNamespace holds the CA Secrets of ClusterIssuers. Empty stands for the controller's.
	ClusterResourceNamespace string
}

// gatherer reads all kinds at once.
type gatherer struct {
	client client.Reader
	now    time.Time
	lists  sync.WaitGroup

	mu    sync.Mutex
	facts inventory.Facts
	// listed tells that some list has succeeded. firstErr is from the first that did not.
	listed   bool
	firstErr error
}

// Facts fails only if nothing at all can be read.
func Facts(ctx context.Context, config *rest.Config, options Options, now time.Time) (inventory.Facts, error) {
	g := &gatherer{now: now, facts: inventory.Facts{
		Namespace: options.Namespace, Secrets: map[types.NamespacedName]inventory.Secret{},
	}}
	if err := g.connect(config); err != nil {
		return inventory.Facts{}, err
	}

	g.listIssuers(ctx)
	g.listCertificates(ctx)
	controller, err := lease.FindController(ctx, g.client)
	if err != nil {
		controller = lease.Controller{State: lease.Unknown, Evidence: err.Error()}
	}
	g.listReaders(ctx, controller.Flags().On(install.OpenShiftFlag))
	g.lists.Wait()
	if !g.listed {
		return inventory.Facts{}, fmt.Errorf("nothing could be read: %w", g.firstErr)
	}
	g.facts.Controller = inventory.Controller{State: controller.State, Evidence: controller.Evidence}
	g.facts.ClusterResourceNamespace = cmp.Or(options.ClusterResourceNamespace, controller.Flags().ClusterResourceNamespace())
	g.readClusterIssuerSecrets(ctx)
	g.readPodRecords(ctx, controller.Namespace)
	return g.facts, ctx.Err()
}

func (g *gatherer) connect(config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	plain, err := client.New(config, client.Options{Scheme: kube.Scheme()})
	if err != nil {
		return err
	}
	// The lists take turns at discovery, so each would wait out its own timeout for a server that is down.
	if _, err := plain.IsObjectNamespaced(&corev1.Secret{}); err != nil {
		return err
	}
	// Discovery stays with the plain client: the filter would take a group's resources for an empty list.
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return kube.WithoutUnreadable(next, g.addUndecodable) })
	g.client, err = client.New(config, client.Options{Scheme: kube.Scheme(), Mapper: plain.RESTMapper()})
	return err
}

// source is a kind to list.
type source struct {
	resource string
	empty    client.ObjectList
	// namespace is empty for all, and for a kind that has none.
	namespace string
	pageSize  int64
	options   []client.ListOption
}

func (g *gatherer) namespaced(resource string, empty client.ObjectList, options ...client.ListOption) source {
	return source{resource: resource, empty: empty, namespace: g.facts.Namespace, pageSize: pageSize, options: options}
}

func clusterScoped(resource string, empty client.ObjectList) source {
	return source{resource: resource, empty: empty, pageSize: pageSize}
}

// list starts to visit the objects of a kind. Calls of visit for different kinds run at once.
func list[T runtime.Object](ctx context.Context, g *gatherer, s source, visit func(T)) {
	g.lists.Go(func() {
		err := kube.Each(ctx, g.client, s.empty, s.pageSize, visit, append(s.options, client.InNamespace(s.namespace))...)
		g.update(func(*inventory.Facts) { g.listed = g.listed || err == nil })
		// A kind that the cluster does not serve has no objects, so a missing CRD is an answer.
		if err != nil && !meta.IsNoMatchError(err) {
			g.addGap(s.resource, s.namespace, err)
		}
	})
}

func (g *gatherer) update(change func(*inventory.Facts)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.facts)
}

func (g *gatherer) addGap(resource, namespace string, err error) {
	g.update(func(f *inventory.Facts) {
		if g.firstErr == nil {
			g.firstErr = err
		}
		f.Gaps = append(f.Gaps, inventory.Gap{Resource: resource, Namespace: namespace, Forbidden: apierrors.IsForbidden(err), Error: err.Error()})
	})
}

func (g *gatherer) addUndecodable(object runtime.Object, why *problem.Problem) {
	if m, ok := object.(*metav1.PartialObjectMetadata); ok {
		g.update(func(f *inventory.Facts) {
			f.Undecodable = append(f.Undecodable, inventory.Undecodable{Ref: objectref.To(m.Kind, m), Message: why.Message})
		})
	}
}
