// Package certimport keeps the Secret of each CertificateImport equal to a certificate whose life is managed elsewhere.
//
// It knows a store only as a Source. Looking is cheap and is done on a timer; exporting a key is logged by the store
// and may be billed, so it is done only for a certificate whose key the Secret does not hold.
package certimport

import (
	"context"
	"sync"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
)

// Options configure the controller.
type Options struct {
	// Open returns an import's Source.
	Open importsource.Opener
	// AmbientNamespaces are those whose imports may use the controller's own identity.
	AmbientNamespaces []string
	// Once sets no timers, for a run that exits when it comes to rest.
	Once bool
}

type reconciler struct {
	Options
	cluster *kube.Cluster
	metrics *collector
	tracker kube.Tracker[client.ObjectKey]
	writes  kube.Writes[client.ObjectKey]

	mu       sync.Mutex
	memories map[client.ObjectKey]*memory
}

// Setup adds the CertificateImport controller, which has workers of its own, and its metrics.
func Setup(mgr manager.Manager, cluster *kube.Cluster, options Options) error {
	r := &reconciler{Options: options, cluster: cluster, metrics: newCollector(), memories: map[client.ObjectKey]*memory{}}
	if err := metrics.Registry.Register(r.metrics); err != nil {
		return err
	}
	shared := newLanes(r.reconcile)
	return kube.Controller[client.ObjectKey]{
		Name:      "import",
		Workers:   workers,
		Reconcile: shared.reconcile,
		Sources: append(r.tracker.Sources(cluster, &corev1.Secret{}, &cmapi.Certificate{}, &certletv1.CertificateImport{}),
			kube.Feed(func(_ context.Context, q kube.Queue[client.ObjectKey]) { shared.requeueWith(q.Add) }),
			kube.Watch(cluster, &certletv1.CertificateImport{}, kube.Itself)),
	}.Register(mgr, cluster)
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	ctx = r.tracker.Begin(ctx, key)
	imp := new(certletv1.CertificateImport)
	switch err := r.cluster.Get(ctx, key, imp); {
	case apierrors.IsNotFound(err), imp.DeletionTimestamp != nil:
		r.forget(key)
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	case r.writes.Stale(key, imp.ResourceVersion):
		return reconcile.Result{}, nil
	}

	p := &pass{reconciler: r, imp: imp, memory: r.recall(imp)}
	err := p.run(ctx)
	fault := problem.From(err)
	if err != nil && fault == nil {
		return reconcile.Result{}, err
	}

	now := time.Now()
	status := statusOf(imp, p.ownSecret(), fault, p.memory.wrote, now)
	r.metrics.observe(key, status, p.memory.polled)
	if err := r.report(ctx, imp, status); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if r.Once {
		return reconcile.Result{}, nil
	}
	if status.NotAfter != nil && status.NotAfter.After(now) {
		p.wake = schedule.Earliest(p.wake, status.NotAfter.Time)
	}
	return kube.WakeAt(p.wake, now), nil
}

// report writes the status if it has changed, and records a new failure as an Event.
func (r *reconciler) report(ctx context.Context, imp *certletv1.CertificateImport, status certletv1.CertificateImportStatus) error {
	if equality.Semantic.DeepEqual(imp.Status, status) {
		return nil
	}
	before := meta.FindStatusCondition(imp.Status.Conditions, certletv1.ConditionReady)
	after := *meta.FindStatusCondition(status.Conditions, certletv1.ConditionReady)
	news := after.Reason != Synced && (before == nil || before.Message != after.Message)
	imp.Status = status
	if err := r.cluster.Status().Update(ctx, imp); err != nil {
		return err
	}
	r.writes.Wrote(client.ObjectKeyFromObject(imp), imp.ResourceVersion)
	if news {
		r.cluster.Events.Warn(imp, &problem.Problem{Reason: after.Reason, Message: after.Message})
	}
	return nil
}

// recall returns the import's memory, which only the pass at hand may use. An edited spec starts afresh.
func (r *reconciler) recall(imp *certletv1.CertificateImport) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(imp)
	if m := r.memories[key]; m == nil || m.uid != imp.UID || m.generation != imp.Generation {
		r.memories[key] = &memory{uid: imp.UID, generation: imp.Generation}
	}
	return r.memories[key]
}

func (r *reconciler) forget(key client.ObjectKey) {
	r.tracker.Forget(key)
	r.writes.Stale(key, "")
	r.metrics.forget(key)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memories, key)
}
