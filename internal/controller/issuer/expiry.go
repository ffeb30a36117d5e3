package issuer

import (
	"maps"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Expiries records the end of each `ca` issuer's chain, which no status shows.
type Expiries struct {
	mu   sync.Mutex
	ends map[client.ObjectKey]time.Time
}

// set forgets the issuer if end is zero.
func (e *Expiries) set(issuer client.ObjectKey, end time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if end.IsZero() {
		delete(e.ends, issuer)
		return
	}
	if e.ends == nil {
		e.ends = map[client.ObjectKey]time.Time{}
	}
	e.ends[issuer] = end
}

// All tells when each `ca` issuer stops being able to sign, or stopped, as
// of its last pass. A key with no namespace is a ClusterIssuer's.
func (e *Expiries) All() map[client.ObjectKey]time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.ends)
}
