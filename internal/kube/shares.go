package kube

import (
	"maps"
	"time"
)

// firstWorkers is how many namespaces a controller can work for at once. The numbers here
// stay small because a request that hangs also holds one of the seats that the API
// server's priority and fairness gives certlet, about 240 by default.
const firstWorkers = 24

// forgetHangAfter is for a namespace that has no more passes, as when it is deleted.
const forgetHangAfter = time.Hour

// shares says whether a namespace may have another of a controller's workers.
//
// A call that hangs cannot be taken off its worker, so workers have to be kept free in
// advance. There are two pools. A namespace's first worker comes from one, so that no
// amount of work elsewhere keeps it from starting. Its further workers come from the
// other, which is enough for two namespaces. The namespaces whose calls have lately hung
// get half of each pool between them, however many they are.
type shares struct {
	// perNamespace is the most workers that one namespace can hold.
	perNamespace int
	held         map[string]int
	// hung says when each namespace that hangs last kept a worker for hangingPass or
	// longer. It takes a quick pass, stallMemory later, to clear the namespace: time alone
	// does not, since it may have spent that time waiting for a worker.
	hung map[string]time.Time
}

func newShares(perNamespace int) *shares {
	return &shares{perNamespace: max(perNamespace, 1), held: map[string]int{}, hung: map[string]time.Time{}}
}

// pools is a number of workers in each pool.
type pools struct{ first, further int }

func (s *shares) size() pools { return pools{first: firstWorkers, further: 2 * (s.perNamespace - 1)} }

// workers is how many it takes to serve all the shares.
func (s *shares) workers() int { return s.size().first + s.size().further }

// admission returns the test of whether a namespace may have another worker. It holds
// until the next take or release.
func (s *shares) admission() func(namespace string) bool {
	free := s.size()
	freeToHang := pools{free.first / 2, free.further / 2}
	for namespace, held := range s.held {
		free.subtract(held)
		if s.hangs(namespace) {
			freeToHang.subtract(held)
		}
	}
	return func(namespace string) bool {
		held := s.held[namespace]
		return held < s.perNamespace && free.hasNext(held) && (freeToHang.hasNext(held) || !s.hangs(namespace))
	}
}

func (s *shares) hangs(namespace string) bool { return !s.hung[namespace].IsZero() }

// subtract takes away the workers that one namespace holds.
func (p *pools) subtract(held int) {
	p.first--
	p.further -= held - 1
}

// hasNext reports whether there is a worker for a namespace that holds so many. No
// namespace gets a further one while the first ones have run out: it would then never be
// without a worker, and so never pass its first on.
func (p *pools) hasNext(held int) bool { return p.first > 0 && (held == 0 || p.further > 0) }

func (s *shares) take(namespace string) { s.held[namespace]++ }

func (s *shares) release(namespace string, taken, now time.Time) {
	if s.held[namespace]--; s.held[namespace] == 0 {
		delete(s.held, namespace)
	}
	if now.Sub(taken) >= hangingPass {
		maps.DeleteFunc(s.hung, func(_ string, at time.Time) bool { return now.Sub(at) >= forgetHangAfter })
		s.hung[namespace] = now
	} else if now.Sub(s.hung[namespace]) >= stallMemory {
		delete(s.hung, namespace)
	}
}
