package restart

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/certlet/certlet/internal/kube"
)

// turns limits how many rollouts run at once. Workloads are served as they come, except that
// a namespace with fewer rollouts running goes first.
type turns struct {
	limit int

	mu      sync.Mutex
	rolling sets.Set[kube.Key]
	waiting []kube.Key
}

func newTurns(limit int) *turns { return &turns{limit: limit, rolling: sets.New[kube.Key]()} }

// take gives key a turn if it has one or is next, and otherwise a place in the line.
func (t *turns) take(key kube.Key) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.rolling.Has(key) && !slices.Contains(t.waiting, key) {
		t.waiting = append(t.waiting, key)
	}
	if next, ok := t.next(); ok && next == key {
		t.move(key, true)
	}
	return t.rolling.Has(key)
}

// keep counts a rollout that is running, whether or not there is room: it may have been
// started before certlet was, or have been stuck.
func (t *turns) keep(key kube.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.move(key, true)
}

// leave ends key's turn, or its wait for one.
func (t *turns) leave(key kube.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.move(key, false)
}

// stepAside ends key's wait for a turn, so that the line does not stand behind a workload that
// could not use one now. A turn that key has stays.
func (t *turns) stepAside(key kube.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.move(key, t.rolling.Has(key))
}

// called returns the workload that can take a turn now, if there is one.
func (t *turns) called() (kube.Key, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.next()
}

func (t *turns) move(key kube.Key, rolling bool) {
	t.waiting = slices.DeleteFunc(t.waiting, func(waiter kube.Key) bool { return waiter == key })
	if t.rolling.Delete(key); rolling {
		t.rolling.Insert(key)
	}
}

func (t *turns) next() (kube.Key, bool) {
	if len(t.waiting) == 0 || len(t.rolling) >= t.limit {
		return kube.Key{}, false
	}
	running := map[string]int{}
	for key := range t.rolling {
		running[key.Namespace]++
	}
	return slices.MinFunc(t.waiting, func(a, b kube.Key) int { return running[a.Namespace] - running[b.Namespace] }), true
}
