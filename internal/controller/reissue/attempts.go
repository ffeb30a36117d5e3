package reissue

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/schedule"
)

// retries paces the requests for one and the same reissue. Each of them skips
// cert-manager's own backoff.
var retries = schedule.Backoff{Min: 5 * time.Second, Max: time.Hour}

// contestedAfter is the number of overwrites that is no longer an accident.
const contestedAfter = 2

// reissueAttempts is the effort to get one Certificate one set of roots.
type reissueAttempts struct {
	roots    pki.Certificates
	since    time.Time // zero while the Secret has the roots
	next     time.Time // zero until it has a turn
	requests int
	// overwrites counts the times that the Secret had the roots, and lost them.
	overwrites int
}

func (p *reissueAttempts) asked(now time.Time) {
	p.requests++
	p.next = now.Add(retries.After(p.requests))
}

func (p *reissueAttempts) contested() bool { return p.overwrites >= contestedAfter }

// pursuits holds one for each Certificate that has lagged. A reissueAttempts is used
// only by its Certificate's pass. The zero value is ready to use.
type pursuits struct {
	mu  sync.Mutex
	all map[client.ObjectKey]*reissueAttempts
}

// pursue returns the reissueAttempts of these roots. One that was at rest goes on with
// its backoff, or a tool that rewrites ca.crt would get a reissue each time.
func (ps *pursuits) pursue(key client.ObjectKey, roots pki.Certificates, now time.Time) *reissueAttempts {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.all[key]
	switch {
	case p == nil || !p.roots.Equal(roots) || p.since.IsZero() && now.After(p.next.Add(retries.Max)):
		if ps.all == nil {
			ps.all = map[client.ObjectKey]*reissueAttempts{}
		}
		p = &reissueAttempts{roots: roots, since: now}
		ps.all[key] = p
	case p.since.IsZero():
		p.since = now
		p.overwrites++
	}
	return p
}

// rest notes that the Secret has caught up.
func (ps *pursuits) rest(key client.ObjectKey) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.all[key]; p != nil {
		p.since = time.Time{}
	}
}

func (ps *pursuits) forget(key client.ObjectKey) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.all, key)
}
