package kube

import (
	"slices"

	"k8s.io/utils/third_party/forked/golang/btree"
)

// lanes is the order in which waiting keys get a worker. Each namespace has a lane, which
// is sorted by priority and then by arrival, and the lanes take turns.
//
// Every other turn goes out of order, to the lane with the highest priority. So a first
// certificate does not wait for a thousand namespaces that were merely found at start, and
// a flood of first certificates does not keep another namespace's renewal waiting.
//
// It is a workqueue.Queue, and has no lock of its own.
type lanes[T comparable] struct {
	namespaceOf func(T) string
	priorityOf  func(T) int
	shares      *shares

	// turns lists the lanes that have keys, next first.
	turns       []*lane[T]
	byNamespace map[string]*lane[T]
	waiting     int
	arrivals    uint64
	outOfOrder  bool
}

type lane[T comparable] struct {
	namespace string
	order     *btree.BTree[*place[T]]
	places    map[T]*place[T]
}

type place[T comparable] struct {
	key      T
	priority int
	arrival  uint64
}

func (p *place[T]) before(other *place[T]) bool {
	if p.priority != other.priority {
		return p.priority > other.priority
	}
	return p.arrival < other.arrival
}

func (l *lane[T]) priority() int {
	head, _ := l.order.Min()
	return head.priority
}

func (l *lanes[T]) Len() int { return l.waiting }

func (l *lanes[T]) Push(key T) {
	namespace := l.namespaceOf(key)
	own := l.byNamespace[namespace]
	if own == nil {
		const degree = 8
		own = &lane[T]{namespace: namespace, order: btree.New(degree, (*place[T]).before), places: map[T]*place[T]{}}
		l.byNamespace[namespace], l.turns = own, append(l.turns, own)
	}
	l.waiting++
	l.place(own, key)
}

// Touch moves a waiting key up if its priority has risen.
func (l *lanes[T]) Touch(key T) {
	own := l.byNamespace[l.namespaceOf(key)]
	if old := own.places[key]; old.priority != l.priorityOf(key) {
		own.order.Delete(old)
		l.place(own, key)
	}
}

func (l *lanes[T]) place(own *lane[T], key T) {
	l.arrivals++
	own.places[key] = &place[T]{key, l.priorityOf(key), l.arrivals}
	own.order.ReplaceOrInsert(own.places[key])
}

// canPop reports whether a key waits whose namespace may have another worker.
func (l *lanes[T]) canPop() bool { return l.firstTurn(l.shares.admission()) >= 0 }

// firstTurn is the index of the first lane whose namespace is admitted, or -1.
func (l *lanes[T]) firstTurn(admits func(namespace string) bool) int {
	return slices.IndexFunc(l.turns, func(candidate *lane[T]) bool { return admits(candidate.namespace) })
}

// Pop needs canPop to be true.
func (l *lanes[T]) Pop() T {
	turn := l.nextTurn()
	own := l.turns[turn]
	head, _ := own.order.DeleteMin()
	delete(own.places, head.key)
	l.waiting--
	l.turns = slices.Delete(l.turns, turn, turn+1)
	if len(own.places) > 0 {
		l.turns = append(l.turns, own)
	} else {
		delete(l.byNamespace, own.namespace)
	}
	return head.key
}

func (l *lanes[T]) nextTurn() int {
	admits := l.shares.admission()
	turn := l.firstTurn(admits)
	if l.outOfOrder = !l.outOfOrder; l.outOfOrder {
		highest := l.turns[turn].priority()
		for i, candidate := range l.turns {
			if priority := candidate.priority(); priority > highest && admits(candidate.namespace) {
				turn, highest = i, priority
			}
		}
	}
	return turn
}
