package rotation

import (
	"sync"
	"time"
)

const (
	// switchInterval is the time between two reissues of a Switch.
	switchInterval = 50 * time.Millisecond
	// hurry is how near its end a chain must be for its reissue to skip the queue.
	hurry = 10 * time.Minute
)

// Pacer spreads the reissues of a Switch out. The zero value is ready to use.
type Pacer struct {
	mu   sync.Mutex
	last time.Time
}

// Turn is when a certificate that stops working at end may be reissued.
func (p *Pacer) Turn(end, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	turn := later(now, p.last.Add(switchInterval))
	if end.Sub(turn) < hurry {
		return now
	}
	p.last = turn
	return turn
}
