package lease

import (
	"sync"
	"time"
)

// standing is what a process knows of its hold on the Lease.
type standing int

const (
	// neverHeld is a standby's standing.
	neverHeld standing = iota
	// held means that no other process can have taken the Lease yet.
	held
	// inDoubt means that the last renewal is too old to tell. The next one may succeed.
	inDoubt
	// ended is final: the Lease was given up, or another process has had it.
	ended
)

// tenure is one process's time as the holder of the Lease.
type tenure struct {
	safeAge time.Duration
	now     func() instant

	mu sync.Mutex
	// renewed is when the last write of the Lease that succeeded was sent, or nil.
	renewed *instant
	over    bool
	// nextRenewal is closed by the next renewal.
	nextRenewal chan struct{}
}

func newTenure(o Options) *tenure {
	return &tenure{safeAge: o.safeAge(), now: readClocks, nextRenewal: make(chan struct{})}
}

// renew calls write, which must name this process as the Lease's holder. The renewal
// counts from before the call, since the answer may be read long after it was sent.
func (t *tenure) renew(write func() error) error {
	sent := t.now()
	if err := write(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.nextRenewal)
	t.renewed, t.nextRenewal = &sent, make(chan struct{})
	return nil
}

func (t *tenure) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.over = true
}

// renewal returns a channel that the next renewal closes.
func (t *tenure) renewal() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nextRenewal
}

func (t *tenure) standing() standing {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.over:
		return ended
	case t.renewed == nil:
		return neverHeld
	case t.now().since(*t.renewed) < t.safeAge:
		return held
	default:
		return inDoubt
	}
}
