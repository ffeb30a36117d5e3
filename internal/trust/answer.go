package trust

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/rotation"
)

const (
	// costFactor keeps the counting of a large fleet to about a twentieth of one core in its passes,
	// and as much in the Surveyor's: a count is followed by a rest of this many times as long as it took.
	costFactor = 20
	// pausePerAsker does the same for the passes that a change of an answer causes.
	pausePerAsker = 10 * time.Millisecond
)

// question is the key of a remembered answer. With secret set, it is about that Secret's
// readers of one kind, and reader is an index into Surveyor.readers. Otherwise it is
// about everything under the old root, and all passes share the answer.
type question struct {
	secret    Origin
	reader    int
	old, next string
}

// A counter puts one question to the readers.
type counter func(context.Context) Lag

// answer is the latest count for a question. It is in memory only: after a restart the waits
// begin again, which makes them longer and never shorter.
type answer struct {
	// askers are the keys that were last told of stragglers.
	askers kube.Signal

	// mu is held during a count, so that passes which ask together share one.
	mu       sync.Mutex
	progress rotation.Progress
	// holdsUp tells that a step waits for these stragglers until a deadline.
	holdsUp bool
	// changed tells that progress has changed since the askers were woken, at woken.
	changed bool
	woken   time.Time
	// reusableUntil is the end of the rest after a shared count.
	reusableUntil time.Time
}

// recount needs the lock.
func (a *answer) recount(ctx context.Context, count counter, clock func() time.Time) {
	began := clock()
	lag := count(kube.Untracked(ctx))
	now := clock()
	a.store(lag, now)
	a.reusableUntil = now.Add(restAfter(now.Sub(began)))
}

// store needs the lock.
func (a *answer) store(lag Lag, now time.Time) {
	before := a.progress
	a.progress = progressAfter(before, lag, now)
	if a.askers.Waiters() == 0 {
		a.changed, a.woken = false, now
	} else if !a.progress.Equal(before) {
		a.changed = true
	}
}

// progressAfter is the Progress that follows p when the readers answer with lag.
func progressAfter(p rotation.Progress, lag Lag, now time.Time) rotation.Progress {
	slices.Sort(lag.Stragglers)
	stragglers := slices.Compact(lag.Stragglers)
	if p.Since.IsZero() || len(stragglers) < len(p.Stragglers) {
		p.Since = now
	}
	if !lag.Backlogged {
		p.BackloggedSince = time.Time{}
	} else if p.BackloggedSince.IsZero() {
		p.BackloggedSince = now
	}
	if p.Refusing && !lag.Refusing {
		p.RefusedUntil = now
	}
	p.Stragglers, p.LoadTime, p.Refusing, p.Mounted = stragglers, lag.LoadTime, lag.Refusing, lag.Mounted
	return p
}

// wakeAskers needs the lock. It wakes the askers for a change, or else returns when it will.
// The last straggler's end wakes them at once. Other changes only move deadlines and alter
// statuses, and there can be one for each of a thousand leaves that wait for each other.
func (a *answer) wakeAskers(now time.Time) (later time.Time) {
	if !a.changed {
		return time.Time{}
	}
	due := a.woken.Add(time.Duration(a.askers.Waiters()-1) * pausePerAsker)
	if len(a.progress.Stragglers) > 0 && now.Before(due) {
		return due
	}
	a.askers.Raise()
	a.changed, a.woken = false, now
	return time.Time{}
}

// noteWait takes the step that the latest asker is left in, or nil. Other stragglers than that step's
// only show in a status, and only a write of certlet's ends a refusal. Both can last for months.
func (a *answer) noteWait(wait *rotation.Wait, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.holdsUp = false
	if wait != nil && !wait.Refused(now) && len(a.progress.Stragglers) > 0 {
		_, a.holdsUp = slices.BinarySearch(wait.Stragglers, a.progress.Stragglers[0])
	}
}

// restAfter is the rest that is due after a count. Its bound is for a count that has waited for a cache or the API server.
func restAfter(count time.Duration) time.Duration { return min(costFactor*count, quietRecount) }
