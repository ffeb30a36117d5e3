package kube

import (
	"maps"
	"sync"
	"time"
)

const (
	// hangingPass is how long a pass must take to fail for its namespace to count as
	// stalled. Quicker failures keep nothing else in the namespace waiting.
	hangingPass = 2 * time.Second
	// stallMemory is how long a namespace counts as stalled after such a pass.
	stallMemory = 2 * time.Minute
)

// Backlog is the keys that a controller has yet to get to: something has changed for
// them, and no pass has dealt with that. It tells an object that is late because certlet
// is busy from one that is late through a fault of its own. The zero value is ready to
// use, and a nil Backlog records nothing.
type Backlog struct {
	mu   sync.Mutex
	keys map[Key]backlogEntry
	// stalled says when a pass last hung in each namespace.
	stalled map[string]time.Time
}

type backlogEntry struct{ queued, inPass, failed bool }

// Has reports whether key waits for nothing but certlet. That is not so if its last pass
// failed, or if passes hang in its namespace, as they do behind a dead admission webhook.
func (b *Backlog) Has(key Key, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	entry := b.keys[key]
	return (entry.queued || entry.inPass) && !entry.failed && now.Sub(b.stalled[key.Namespace]) >= stallMemory
}

func (b *Backlog) add(key Key) {
	b.update(key, func(entry *backlogEntry) { entry.queued = true })
}

func (b *Backlog) begin(key Key) {
	b.update(key, func(entry *backlogEntry) { entry.inPass, entry.queued = entry.queued, false })
}

// passEnd is what a Backlog needs to know of a finished pass.
type passEnd struct {
	began, ended      time.Time
	err               error
	wrote, unfinished bool
}

func (b *Backlog) end(key Key, pass passEnd) {
	b.update(key, func(entry *backlogEntry) {
		if IsRace(pass.err) {
			entry.queued, entry.inPass = entry.queued || entry.inPass, false
			return
		}
		*entry = backlogEntry{queued: entry.queued || pass.unfinished, failed: pass.err != nil}
		switch {
		case pass.err != nil && pass.ended.Sub(pass.began) >= hangingPass:
			maps.DeleteFunc(b.stalled, func(_ string, at time.Time) bool { return pass.ended.Sub(at) >= stallMemory })
			b.stalled[key.Namespace] = pass.ended
		case pass.err == nil && pass.wrote:
			delete(b.stalled, key.Namespace)
		}
	})
}

func (b *Backlog) update(key Key, change func(*backlogEntry)) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.keys == nil {
		b.keys, b.stalled = map[Key]backlogEntry{}, map[string]time.Time{}
	}
	entry := b.keys[key]
	change(&entry)
	if entry == (backlogEntry{}) {
		delete(b.keys, key)
	} else {
		b.keys[key] = entry
	}
}

// StayInBacklog tells that the key still waits for certlet after this pass, as for a
// private key that is being made.
func (p *Pass[M]) StayInBacklog() { p.unfinished = true }
