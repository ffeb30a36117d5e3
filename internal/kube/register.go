package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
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
	// MaxSleep bounds a timer, which does not notice the wall clock jump.
	MaxSleep = 10 * time.Minute
)

// Register has mgr run the loop. A failed pass is retried with backoff. So is
// one that lost a race, but without a log line.
func Register(mgr manager.Manager, c *Cluster, l Loop) error {
	settings := l.Settings()
	options := FairOptions(settings.Workers, namespaceOfKey)
	options.RateLimiter = newBackoff[Key]()
	options.ReconciliationTimeout = reconcileTimeout
	options.LogConstructor = Logger[Key](mgr, settings.Name)
	options.Reconciler = &worker{loop: l, cluster: c, races: newBackoff[Key]()}
	ctl, err := controller.NewTyped(settings.Name, mgr, options)
	if err != nil {
		return err
	}
	return ctl.Watch(source.TypedFunc[Key](func(ctx context.Context, q workqueue.TypedRateLimitingInterface[Key]) error {
		queue, ok := q.(WorkQueue)
		if !ok {
			return errors.New("the controller has no priority queue")
		}
		l.Start(ctx, queue)
		return nil
	}))
}

func namespaceOfKey(key Key) string { return key.Namespace }

func newBackoff[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](minRetry, maxRetry)
}

// worker runs a Loop's passes for controller-runtime.
type worker struct {
	loop    Loop
	cluster *Cluster
	races   workqueue.TypedRateLimiter[Key]
}

func (w *worker) Reconcile(ctx context.Context, key Key) (reconcile.Result, error) {
	defer w.cluster.Activity.Begin()()
	next, err := w.loop.Run(ctx, key)
	result := reconcile.Result{Priority: next.Priority}
	if IsRace(err) {
		result.RequeueAfter, err = w.races.When(key), nil
	} else {
		w.races.Forget(key)
		if !next.Wake.IsZero() {
			result.RequeueAfter = min(max(next.Wake.Sub(w.cluster.Now()), time.Millisecond), MaxSleep)
		}
	}
	w.cluster.Activity.finished(job{w.loop.Settings().Name, key}, result.RequeueAfter, err)
	if err != nil {
		result.RequeueAfter = 0 // the backoff decides
	}
	return result, err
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
