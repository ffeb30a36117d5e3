package rotation

import (
	"crypto/x509"
	"maps"
	"sync"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/schedule"
)

const (
	// switchInterval is the time between two reissues of a Switch.
	switchInterval = 50 * time.Millisecond
	// unpacedWindow is how near its expiry a chain must be for its reissue to skip the
	// queue.
	unpacedWindow = 10 * time.Minute
)

// Pacer spreads the reissues of a Switch out. Each root has its own slots, so one CA's
// rotation does not queue behind another's. The zero value is ready to use.
type Pacer struct {
	mu sync.Mutex
	// last is the latest reserved slot, by the fingerprint of the root that leaves move to.
	last map[string]time.Time
}

// Turn reserves the next free slot for the reissue under root of a certificate that
// stops working at end, and returns the slot's time.
func (p *Pacer) Turn(root *x509.Certificate, end, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.last, func(_ string, slot time.Time) bool { return now.Sub(slot) > switchInterval })
	fingerprint := pki.Fingerprint(root)
	turn := schedule.Latest(now, p.last[fingerprint].Add(switchInterval))
	if end.Sub(turn) < unpacedWindow {
		return now
	}
	if p.last == nil {
		p.last = map[string]time.Time{}
	}
	p.last[fingerprint] = turn
	return turn
}
