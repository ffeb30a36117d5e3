package certimport

import (
	"context"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// workers is large because a worker mostly waits for the network, and an idle one costs only its stack.
	workers = 256
	// workersPerNamespace is how many of them one namespace can keep waiting for a source that does not answer.
	workersPerNamespace = 4
)

// lanes shares the workers between namespaces. A key that finds its namespace's lane full gives its worker back,
// and is queued again when its turn comes.
type lanes struct {
	next reconcile.TypedFunc[client.ObjectKey]

	mu          sync.Mutex
	requeue     func(...client.ObjectKey)
	byNamespace map[string]*lane
}

type lane struct {
	busy    int
	waiting []client.ObjectKey
}

func newLanes(next reconcile.TypedFunc[client.ObjectKey]) *lanes {
	return &lanes{next: next, byNamespace: map[string]*lane{}}
}

// requeueWith hands over the controller's queue, before the first pass.
func (l *lanes) requeueWith(add func(...client.ObjectKey)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requeue = add
}

func (l *lanes) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	if !l.enter(key) {
		return reconcile.Result{}, nil
	}
	defer l.leave(key.Namespace)
	return l.next(ctx, key)
}

func (l *lanes) enter(key client.ObjectKey) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.byNamespace[key.Namespace]
	if own == nil {
		own = &lane{}
		l.byNamespace[key.Namespace] = own
	}
	if own.busy < workersPerNamespace {
		own.busy++
		return true
	}
	if !slices.Contains(own.waiting, key) {
		own.waiting = append(own.waiting, key)
	}
	return false
}

func (l *lanes) leave(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.byNamespace[namespace]
	own.busy--
	switch {
	case len(own.waiting) > 0:
		l.requeue(own.waiting[0])
		own.waiting = own.waiting[1:]
	case own.busy == 0:
		delete(l.byNamespace, namespace)
	}
}
