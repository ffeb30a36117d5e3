package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// Priorities of queued work.
const (
	// Background is for objects that were merely found at start.
	Background = -100
	// Normal is for changes.
	Normal = 0
	// Urgent is for work that a workload is waiting for, such as a first certificate.
	Urgent = 100
)

// WorkQueue is where a Loop puts the keys that need a pass.
type WorkQueue interface {
	AddWithOpts(priorityqueue.AddOpts, ...Key)
}

// Feed queues keys for a controller. It is called once, when the controller
// starts, and must not block.
type Feed func(context.Context, Queue)

// Queue is a controller's queue of keys, as a Feed sees it.
type Queue struct {
	queue      WorkQueue
	backlog    *Backlog
	remembers  func(Key) bool
	priority   int
	superseded bool
}

// Superseded reports whether the object at hand is the old version of an update.
func (q Queue) Superseded() bool { return q.superseded }

// Add queues keys at the priority of the event at hand.
func (q Queue) Add(keys ...Key) { q.AddAt(q.priority, keys...) }

// AddAt queues keys at a priority of their own.
func (q Queue) AddAt(priority int, keys ...Key) {
	for _, key := range keys {
		q.backlog.add(key)
	}
	if len(keys) > 0 {
		q.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, keys...)
	}
}

// AddIfRemembered queues key only if the loop holds something for it, or is in its pass.
func (q Queue) AddIfRemembered(key Key) {
	if q.remembers(key) {
		q.Add(key)
	}
}

// Itself queues a watched object's own key.
func Itself[T client.Object](obj T, q Queue) { q.Add(KeyOf(obj)) }
