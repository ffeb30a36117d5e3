package metrics

import (
	"maps"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Expiries records for a controller when its objects' chains end, which no status shows.
type Expiries struct {
	mu   sync.Mutex
	ends map[client.ObjectKey]time.Time
}

// Set forgets the object if end is zero.
func (e *Expiries) Set(object client.ObjectKey, end time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if end.IsZero() {
		delete(e.ends, object)
		return
	}
	if e.ends == nil {
		e.ends = map[client.ObjectKey]time.Time{}
	}
	e.ends[object] = end
}

func (e *Expiries) all() map[client.ObjectKey]time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.ends)
}
