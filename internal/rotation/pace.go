package rotation

import (
	"sync"
	"time"
)

const (
	// switchInterval is the time between two reissues of a Switch.
	switchInterval = 50 * time.Millisecond
	// unpacedWindow is how near its expiry a chain must be for its reissue to skip the
	// queue.
	unpacedWindow = 10 * time.Minute
)

// Pacer spreads the reissues of a Switch out. The zero value is ready to use.
type Pacer struct {
	mu   sync.Mutex
	last time.Time
}

// Turn reserves the next free slot for the reissue of a certificate that stops working
// at end, and returns the slot's time.
func (p *Pacer) Turn(end, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	turn := later(now, p.last.Add(switchInterval))
	if end.Sub(turn) < unpacedWindow {
		return now
	}
	p.last = turn
	return turn
}
