package kube

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// A Signal is to a fact in memory what a watch is to an object: it queues the keys, of any
// controller, whose last pass has awaited it. The zero value is ready to use.
type Signal struct {
	mu      sync.Mutex
	waiters sets.Set[waiter]
}

type waiter struct {
	queue WorkQueue
	key   Key
}

// Await has the next Raise queue the pass's key. It does not block, and does nothing
// outside a pass.
func (s *Signal) Await(ctx context.Context) {
	if o := observerOf(ctx); o != nil && o.await != nil {
		o.await(s)
	}
}

// Waiters counts the keys that a Raise would queue.
func (s *Signal) Waiters() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiters)
}

// Raise queues the waiters. They do not enter their controller's Backlog: a fact may be about
// that Backlog, and would then change with each Raise.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.waiters {
		w.queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(Normal)}, w.key)
	}
}

func (s *Signal) join(w waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiters == nil {
		s.waiters = sets.New[waiter]()
	}
	s.waiters.Insert(w)
}

func (s *Signal) leave(w waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiters.Delete(w).Len() == 0 {
		s.waiters = nil // a map keeps the room of its largest size
	}
}

// AfterOtherPasses calls ended after each pass of any other controller. It is for a
// controller that depends on what the others hold in memory.
func AfterOtherPasses(c *Cluster, ended func(Queue)) Feed {
	return func(_ context.Context, q Queue) {
		c.passListeners.mu.Lock()
		defer c.passListeners.mu.Unlock()
		c.passListeners.all = append(c.passListeners.all, passListener{q, ended})
	}
}

type passListeners struct {
	mu  sync.RWMutex
	all []passListener
}

type passListener struct {
	queue Queue
	ended func(Queue)
}

// notify tells of a pass of the controller that has this queue.
func (p *passListeners) notify(of WorkQueue) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, listener := range p.all {
		if listener.queue.queue != of {
			listener.ended(listener.queue)
		}
	}
}
