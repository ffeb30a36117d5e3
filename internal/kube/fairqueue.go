package kube

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// FairOptions gives a controller a queue in which namespaces take turns, and enough
// workers for it. One namespace can hold workersPerNamespace of them.
func FairOptions[T comparable](workersPerNamespace int, namespaceOf func(T) string) controller.TypedOptions[T] {
	shares := newShares(workersPerNamespace)
	return controller.TypedOptions[T]{
		MaxConcurrentReconciles: shares.workers(),
		NewQueue: func(name string, backoff workqueue.TypedRateLimiter[T]) workqueue.TypedRateLimitingInterface[T] {
			return newFairQueue(name, shares, namespaceOf, backoff)
		},
	}
}

// fairQueue is a priority queue that hands out keys in the order of lanes, and within
// shares. As in controller-runtime's, a key has one entry, with the earliest time and the
// highest priority that it was given.
//
// It is built around client-go's queues, which keep a key from two workers at once, run
// the timers, and report the workqueue metrics.
type fairQueue[T comparable] struct {
	backoff workqueue.TypedRateLimiter[T]
	// timers calls back, and so must not be called with mu held.
	timers workqueue.TypedDelayingInterface[T]

	mu sync.Mutex
	// changed wakes one worker, which wakes the next if it gets a key.
	changed sync.Cond
	entries map[T]entry
	due     workqueue.TypedInterface[T]
	lanes   *lanes[T]
	// taken says when each key that is with a worker was handed out.
	taken map[T]time.Time
}

var _ priorityqueue.PriorityQueue[Key] = (*fairQueue[Key])(nil)

type entry struct {
	priority int
	// at is zero once the key is due.
	at time.Time
}

func newFairQueue[T comparable](name string, shares *shares, namespaceOf func(T) string, backoff workqueue.TypedRateLimiter[T]) *fairQueue[T] {
	q := &fairQueue[T]{backoff: backoff, entries: map[T]entry{}, taken: map[T]time.Time{}}
	q.changed.L = &q.mu
	q.lanes = &lanes[T]{
		namespaceOf: namespaceOf, priorityOf: func(key T) int { return q.entries[key].priority },
		shares: shares, byNamespace: map[string]*lane[T]{},
	}
	q.due = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Name: name, Queue: q.lanes})
	q.timers = workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[T]{Name: name, Queue: alarm[T]{q.due, q.ring}})
	return q
}

// alarm has a delaying queue call ring where it would add a key.
type alarm[T comparable] struct {
	workqueue.TypedInterface[T]
	ring func(T)
}

func (a alarm[T]) Add(key T) { a.ring(key) }

func (q *fairQueue[T]) AddWithOpts(opts priorityqueue.AddOpts, keys ...T) {
	for _, key := range keys {
		delay := opts.After
		if opts.RateLimited {
			if backoff := q.backoff.When(key); delay == 0 || backoff < delay {
				delay = backoff
			}
		}
		q.enter(key, ptr.Deref(opts.Priority, Normal), delay)
		if delay > 0 {
			q.timers.AddAfter(key, delay)
		}
	}
}

func (q *fairQueue[T]) enter(key T, priority int, delay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := entry{priority: priority}
	if delay > 0 {
		next.at = time.Now().Add(delay)
	}
	if old, known := q.entries[key]; known {
		next.priority = max(next.priority, old.priority)
		if old.at.Before(next.at) {
			next.at = old.at
		}
	}
	q.store(key, next)
}

func (q *fairQueue[T]) store(key T, e entry) {
	q.entries[key] = e
	if e.at.IsZero() {
		q.due.Add(key)
		q.changed.Signal()
	}
}

// ring is the end of a key's timer. A timer cannot be cancelled or put back, so the key
// may have had its pass meanwhile, and now want a later one or none.
func (q *fairQueue[T]) ring(key T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entries[key]
	if e.at.IsZero() {
		return
	}
	if left := time.Until(e.at); left > 0 {
		go q.timers.AddAfter(key, left)
		return
	}
	q.store(key, entry{priority: e.priority})
}

func (q *fairQueue[T]) GetWithPriority() (key T, priority int, shutdown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.due.ShuttingDown() {
		if !q.lanes.canPop() {
			q.changed.Wait()
			continue
		}
		key, _ = q.due.Get()
		priority = q.entries[key].priority
		delete(q.entries, key)
		q.taken[key] = time.Now()
		q.lanes.shares.take(q.lanes.namespaceOf(key))
		q.changed.Signal()
		return key, priority, false
	}
	return key, 0, true
}

func (q *fairQueue[T]) Done(key T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lanes.shares.release(q.lanes.namespaceOf(key), q.taken[key], time.Now())
	delete(q.taken, key)
	q.due.Done(key)
	q.changed.Signal()
}

func (q *fairQueue[T]) ShutDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.timers.ShutDown() // and with it due
	q.changed.Broadcast()
}

// The rest of the interface follows from the methods above.

func (q *fairQueue[T]) Get() (key T, shutdown bool) {
	key, _, shutdown = q.GetWithPriority()
	return key, shutdown
}

func (q *fairQueue[T]) AddAfter(key T, delay time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: delay}, key)
}

func (q *fairQueue[T]) AddRateLimited(key T) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, key)
}

func (q *fairQueue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.due.Len()
}

func (q *fairQueue[T]) Add(key T)             { q.AddWithOpts(priorityqueue.AddOpts{}, key) }
func (q *fairQueue[T]) Forget(key T)          { q.backoff.Forget(key) }
func (q *fairQueue[T]) NumRequeues(key T) int { return q.backoff.NumRequeues(key) }
func (q *fairQueue[T]) ShuttingDown() bool    { return q.due.ShuttingDown() }
func (q *fairQueue[T]) ShutDownWithDrain()    { q.ShutDown() }
