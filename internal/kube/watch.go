package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Watch calls changed for every object of obj's kind that is found, created or
// deleted, and for both versions of one that is updated. It starts whenever
// the kind's CRD appears, and does not hold its controller up until then.
func Watch[T client.Object](c *Cluster, obj T, changed func(T, Queue)) Feed {
	return func(ctx context.Context, q Queue) {
		atStart, superseded := q, q
		atStart.priority, superseded.superseded = Background, true
		notify := func(event any, q Queue) {
			if gone, ok := event.(toolscache.DeletedFinalStateUnknown); ok {
				event = gone.Obj
			}
			if obj, ok := event.(T); ok {
				changed(obj, q)
			}
		}
		handler := toolscache.ResourceEventHandlerDetailedFuncs{
			AddFunc: func(obj any, found bool) {
				if found {
					notify(obj, atStart)
				} else {
					notify(obj, q)
				}
			},
			UpdateFunc: func(before, after any) {
				notify(before, superseded)
				notify(after, q)
			},
			DeleteFunc: func(obj any) { notify(obj, q) },
		}
		done := c.Activity.Begin()
		go func() {
			defer done()
			informer, err := c.awaitInformer(ctx, obj, done)
			if err != nil {
				return
			}
			if registration, err := informer.AddEventHandler(handler); err == nil {
				toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced)
			}
		}()
	}
}

// WaitForKinds returns once the cluster serves the kinds of objs and they are cached.
func (c *Cluster) WaitForKinds(ctx context.Context, objs ...client.Object) error {
	done := c.Activity.Begin()
	defer done()
	for _, obj := range objs {
		informer, err := c.awaitInformer(ctx, obj, done)
		if err != nil {
			return err
		}
		toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	}
	return ctx.Err()
}

// awaitInformer fails only when ctx ends. It calls absent while there is no CRD.
func (c *Cluster) awaitInformer(ctx context.Context, obj client.Object, absent func()) (cache.Informer, error) {
	var informer cache.Informer
	backoff := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.3, Steps: 100, Cap: 3 * time.Second}
	err := backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		var err error
		informer, err = c.cacheFor(obj).GetInformer(ctx, obj, cache.BlockUntilSynced(false))
		if meta.IsNoMatchError(err) {
			absent()
		} else if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "cannot watch yet", "kind", kindOf(obj))
		}
		return err == nil, nil
	})
	return informer, err
}

// removable has the types, as a reflector names them, whose CRDs a healthy cluster may lose.
var removable = []string{fmt.Sprintf("%T", &gatewayv1.Gateway{}), fmt.Sprintf("%T", &gatewayv1.ListenerSet{})}

// logWatchError is silent when the Gateway API has been uninstalled. The watch goes on
// trying, about once a minute, and so resumes if the CRD comes back.
func logWatchError(ctx context.Context, watch *toolscache.Reflector, err error) {
	if !apierrors.IsNotFound(err) || !slices.Contains(removable, watch.TypeDescription()) {
		toolscache.DefaultWatchErrorHandler(ctx, watch, err)
	}
}
