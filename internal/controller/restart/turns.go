package restart

import (
	"slices"
	"sync"
	"time"

	"github.com/certlet/certlet/internal/kube"
)

// maxTurn is how long a rollout counts against the limit. Without it, a few very large or
// ever-renewed workloads would keep all others waiting past the deadline of a rotation.
const maxTurn = 15 * time.Minute

// turns limits how many rollouts run at once. Workloads are served as they come, except that
// a namespace with fewer rollouts running goes first.
type turns struct {
	limit int

	mu sync.Mutex
	// rolling says when each turn began.
	rolling map[kube.Key]time.Time
	waiting []kube.Key
}

func newTurns(limit int) *turns { return &turns{limit: limit, rolling: map[kube.Key]time.Time{}} }

// take gives key a turn if it has one or is next, and otherwise a place in the line.
func (t *turns) take(key kube.Key, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.rolling[key].IsZero() {
		return true
	}
	if !slices.Contains(t.waiting, key) {
		t.waiting = append(t.waiting, key)
	}
	if next, _ := t.next(now); next != key {
		return false
	}
	t.rolling[key] = now
	t.dequeue(key)
	return true
}

// keep counts a rollout that is running, whether or not there is room: it may have been
// started before certlet was, or have been stuck.
func (t *turns) keep(key kube.Key, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dequeue(key); t.rolling[key].IsZero() {
		t.rolling[key] = now
	}
}

// leave ends key's turn, or its wait for one.
func (t *turns) leave(key kube.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dequeue(key)
	delete(t.rolling, key)
}

// stepAside ends key's wait for a turn, so that the line does not stand behind a workload that
// could not use one now. A turn that key has stays.
func (t *turns) stepAside(key kube.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dequeue(key)
}

// nextInLine returns the workload that can take a turn now, if there is one.
func (t *turns) nextInLine(now time.Time) (kube.Key, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.next(now)
}

func (t *turns) dequeue(key kube.Key) {
	t.waiting = slices.DeleteFunc(t.waiting, func(waiter kube.Key) bool { return waiter == key })
}

func (t *turns) next(now time.Time) (kube.Key, bool) {
	counted, running := 0, map[string]int{}
	for key, began := range t.rolling {
		if running[key.Namespace]++; now.Sub(began) < maxTurn {
			counted++
		}
	}
	if len(t.waiting) == 0 || counted >= t.limit {
		return kube.Key{}, false
	}
	return slices.MinFunc(t.waiting, func(a, b kube.Key) int { return running[a.Namespace] - running[b.Namespace] }), true
}
