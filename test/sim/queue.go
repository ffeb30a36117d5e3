package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/schedule"
)

// retry is the backoff that kube.Register gives a pass that failed.
var retry = schedule.Backoff{Min: 250 * time.Millisecond, Max: 30 * time.Second}

// job is one key of one loop.
type job struct {
	loop string
	key  kube.Key
}

type item struct {
	job
	due      time.Time
	priority int
	// turn is how many passes had begun when the item was queued.
	turn int
	// poll is the interval that the key asked for, and polls is how often in a row
	// it has done so with nothing happening in between.
	poll  time.Duration
	polls int
}

// queue holds the work of all loops. As in controller-runtime's priority queue, a
// key has one entry, with the earliest time and the highest priority that it was
// given. So a pass that comes early must ask for its wake-up again.
type queue struct {
	now func() time.Time

	mu       sync.Mutex
	items    map[job]item
	failures map[job]int
	turn     int
}

func newQueue(now func() time.Time) *queue {
	return &queue{now: now, items: map[job]item{}, failures: map[job]int{}}
}

// loopQueue is the queue as one loop sees it.
type loopQueue struct {
	*queue
	loop string
}

func (q loopQueue) AddWithOpts(opts priorityqueue.AddOpts, keys ...kube.Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, key := range keys {
		q.add(item{job: job{q.loop, key}, due: q.now().Add(opts.After), priority: ptr.Deref(opts.Priority, kube.Normal)})
	}
}

func (q *queue) add(next item) {
	next.turn = q.turn
	if queued, ok := q.items[next.job]; ok {
		priority := max(queued.priority, next.priority)
		if !queued.due.After(next.due) {
			next = queued
		}
		next.priority = priority
	}
	q.items[next.job] = next
}

// take removes the first of the items that are due. Names settle a tie, since
// watches start, and the tracker lists keys, in no fixed order.
func (q *queue) take(held map[string]bool) (item, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var due []item
	for _, it := range q.items {
		if !held[it.loop] && !it.due.After(q.now()) {
			due = append(due, it)
		}
	}
	if len(due) == 0 {
		return item{}, false
	}
	first := slices.MinFunc(due, func(a, b item) int {
		return cmp.Or(b.priority-a.priority, a.due.Compare(b.due), a.turn-b.turn, cmp.Compare(a.loop, b.loop), compareKeys(a.key, b.key))
	})
	delete(q.items, first.job)
	q.turn++
	return first, true
}

// requeue queues the pass that follows last's. thinOut is as in Cluster.ThinOutPolls, and
// puts no pass off beyond renewal, which may be zero.
func (q *queue) requeue(last item, result kube.Result, err error, thinOut bool, renewal time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := item{job: last.job, priority: ptr.Deref(result.Priority, last.priority)}
	if err != nil {
		q.failures[last.job]++
		next.due = q.now().Add(retry.After(q.failures[last.job]))
		q.add(next)
		return
	}
	delete(q.failures, last.job)
	if result.Wake.IsZero() {
		return
	}
	next.poll = max(result.Wake.Sub(q.now()), time.Millisecond)
	if thinOut && next.poll == last.poll && next.poll >= time.Minute {
		next.polls = last.polls + 1
	}
	next.due = q.now().Add(next.poll << next.polls)
	if next.polls > 0 && !renewal.Before(result.Wake) {
		next.due = schedule.Earliest(next.due, renewal)
	}
	q.add(next)
}

// nextWake is zero if no loop that may run has anything queued.
func (q *queue) nextWake(held map[string]bool) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	var wake time.Time
	for _, it := range q.items {
		if !held[it.loop] {
			wake = schedule.Earliest(wake, it.due)
		}
	}
	return wake
}

func (q *queue) hasDue(loop string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, it := range q.items {
		if it.loop == loop && !it.due.After(q.now()) {
			return true
		}
	}
	return false
}

func (q *queue) String() string {
	q.mu.Lock()
	defer q.mu.Unlock()
	var lines []string
	for it := range maps.Values(q.items) {
		lines = append(lines, fmt.Sprintf("%s %s in %s", it.loop, it.key, it.due.Sub(q.now())))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%q", lines)
}
