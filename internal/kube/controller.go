package kube

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const (
	minRetry = 250 * time.Millisecond
	maxRetry = 30 * time.Second
	// reconcileTimeout keeps a hanging admission webhook from holding a worker.
	reconcileTimeout = time.Minute
	// maxSleep bounds a timer, which does not notice the wall clock jump.
	maxSleep = 10 * time.Minute
)

// Controller describes one controller over keys of type K.
type Controller[K comparable] struct {
	Name      string
	Workers   int
	Reconcile reconcile.TypedFunc[K]
	Sources   []source.TypedSource[K]
}

// Register adds the controller to mgr. Errors are retried with backoff; a lost
// race with another writer is retried without a log line.
func (d Controller[K]) Register(mgr manager.Manager, c *Cluster) error {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](minRetry, maxRetry)
	races := workqueue.NewTypedItemExponentialFailureRateLimiter[K](minRetry, maxRetry)
	ctl, err := controller.NewTyped(d.Name, mgr, controller.TypedOptions[K]{
		MaxConcurrentReconciles: d.Workers,
		RateLimiter:             backoff,
		ReconciliationTimeout:   reconcileTimeout,
		LogConstructor:          Logger[K](mgr, d.Name),
		Reconciler: reconcile.TypedFunc[K](func(ctx context.Context, key K) (reconcile.Result, error) {
			defer c.Activity.Begin()()
			result, err := d.Reconcile(ctx, key)
			if IsRace(err) {
				result, err = reconcile.Result{RequeueAfter: races.When(key)}, nil
			} else {
				races.Forget(key)
			}
			c.Activity.finished(job{d.Name, key}, result.RequeueAfter, err)
			if err != nil {
				result.RequeueAfter = 0
			}
			return result, err
		}),
	})
	if err != nil {
		return err
	}
	for _, src := range d.Sources {
		if err := ctl.Watch(src); err != nil {
			return err
		}
	}
	return nil
}

// Logger names the controller and the object in each line. What a controller
// says of no object, such as its start-up, shows only with -v.
func Logger[K comparable](mgr manager.Manager, name string) func(*K) logr.Logger {
	logger := mgr.GetLogger().WithValues("controller", name)
	return func(key *K) logr.Logger {
		if key == nil {
			return logger.V(1)
		}
		return logger.WithValues("object", strings.TrimPrefix(fmt.Sprint(*key), "/"))
	}
}

// IsRace reports whether a write failed because another came first.
func IsRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// WakeAt asks for another pass at t, or for none if t is zero.
func WakeAt(t, now time.Time) reconcile.Result {
	if t.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: min(max(t.Sub(now), time.Millisecond), maxSleep)}
}

// Writes remembers the version of each object's last status write. A cache
// that is still behind it must not be acted on, and will send an event when it
// catches up. The zero value is ready to use.
type Writes[K comparable] struct {
	mu       sync.Mutex
	versions map[K]string
}

// Wrote records a write's resulting version.
func (w *Writes[K]) Wrote(key K, version string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.versions == nil {
		w.versions = map[K]string{}
	}
	w.versions[key] = version
}

// Stale reports whether version is from before the last write. Pass "" for an
// object that is gone.
func (w *Writes[K]) Stale(key K, version string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if Older(version, w.versions[key]) {
		return true
	}
	delete(w.versions, key)
	return false
}
