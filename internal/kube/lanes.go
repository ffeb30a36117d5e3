package kube

import (
	"slices"
	"sync"
)

// lanes shares a controller's workers between namespaces. A key that finds its
// namespace's lane full gives its worker back, and is queued again when its turn comes.
type lanes struct {
	// width is how many workers one namespace can hold, or zero for all of them.
	width   int
	requeue func(Key)

	mu          sync.Mutex
	byNamespace map[string]*lane
}

type lane struct {
	busy    int
	waiting []Key
}

// enter reports whether key's pass may run now. If so, leave must follow.
func (l *lanes) enter(key Key) bool {
	if l.width == 0 {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.byNamespace[key.Namespace]
	if own == nil {
		if l.byNamespace == nil {
			l.byNamespace = map[string]*lane{}
		}
		own = &lane{}
		l.byNamespace[key.Namespace] = own
	}
	if own.busy < l.width {
		own.busy++
		return true
	}
	if !slices.Contains(own.waiting, key) {
		own.waiting = append(own.waiting, key)
	}
	return false
}

func (l *lanes) leave(key Key) {
	if l.width == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.byNamespace[key.Namespace]
	own.busy--
	switch {
	case len(own.waiting) > 0:
		l.requeue(own.waiting[0])
		own.waiting = own.waiting[1:]
	case own.busy == 0:
		delete(l.byNamespace, key.Namespace)
	}
}
