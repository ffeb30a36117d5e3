package rotation

import (
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/schedule"
)

// This file says when each step ends. For Trust:
//
//	published       last reader has it                      old chain ends
//	    |------------------|-------------|---------------|--------------|
//	                       |<-load time->|            last safe
//	    |<-- overlap -->|                ^             moment
//	                                 Trust ends
//
// Trust ends when the overlap has passed and every reader has had its load time.
// A reader that still lacks the root at the deadline counts as getting it then. The
// deadline waits for certlet's own backlog and rollouts and, unless the old root is being
// distrusted, for a reader that would reject the server after the Switch.
// Whatever the readers do, Trust ends by the last safe moment.

const (
	// Load is the time that API servers get to load a changed caBundle. No reader gets less.
	Load = 2 * time.Second
	// DefaultSettle is the default of --trust-settle.
	DefaultSettle = 3 * time.Minute
	// minPatience keeps a short --trust-settle from making every reader a straggler.
	minPatience = 10 * time.Second
	// maxExtension bounds the extra time that a step gets while its stragglers become
	// fewer, or wait for certlet. Without a bound, a tenant could hold a rotation up for
	// ever by creating and deleting Certificates.
	maxExtension = time.Hour
	// maxStall is how long stragglers may get no fewer before a step is shown as stuck.
	maxStall = 30 * time.Second
)

// trustWait works out when a handover's Trust step ends. amongPeers tells that it is one leaf's part in a Shared one.
func trustWait(h Handover, amongPeers bool, seen Observation) Wait {
	began := schedule.Latest(h.PublishedAt, seen.Started)
	w := Wait{Step: Trust, Root: h.Next, Until: h.PublishedAt.Add(h.Overlap), Limit: ByOverlap, Shared: amongPeers, began: began}

	deadline := began.Add(seen.Patience())
	for _, readers := range seen.Readers {
		readers.Since = schedule.Latest(readers.Since, h.PublishedAt) // a count from an earlier publication of the root is out of date
		own := schedule.Latest(seen.extended(deadline, readers), readers.RefusedUntil)
		if readers.Refusing && !h.Distrusting {
			w.refusedFrom, own = own, h.OldChainEnd
		}
		if readers.Mounted && !amongPeers { // the peers' wait covers their readers, and may have begun earlier
			// Only those that have the root: a straggler has nothing to load, and would delay all others.
			w.waitFor(Progress{Since: readers.Since}, own, h.Settle)
		}
		w.waitFor(readers, own, max(readers.LoadTime, Load))
		w.noteStall(readers, seen.Timing)
	}
	if h.Shared {
		w.waitFor(seen.Peers, seen.extended(deadline, seen.Peers), max(h.Settle, seen.Peers.LoadTime, Load))
		w.noteStall(seen.Peers, seen.Timing)
	}

	// Trust must not outlast the old chain, so it ends halfway through the time that chain
	// had left at publication, and the rest is kept for the Switch. A restart near or past
	// that point still gives readers an eighth of what is then left. With half at each
	// restart, a crash loop would use all of the time up.
	halfway := h.PublishedAt.Add(h.OldChainEnd.Sub(h.PublishedAt) / 2)
	afterRestart := began.Add(h.OldChainEnd.Sub(began) / 8)
	if lastSafe := schedule.Latest(halfway, afterRestart); lastSafe.Before(w.Until) {
		w.Until, w.Limit = lastSafe, ByOldChain
	}
	return w
}

// switchWait works out when the Switch away from a previous root ends: when every
// certificate under that root has been replaced, or at the deadline.
func switchWait(old DatedRoot, seen Observation) Wait {
	return waitForUsers(Switch, old, seen, 0)
}

// retireWait works out when a root with a distrust request can leave the bundles: once
// the certificates under it have been replaced, and pods have had time to load the
// replacements.
func retireWait(old DatedRoot, seen Observation) Wait {
	return waitForUsers(Retire, old, seen, max(seen.Settle, seen.Users[pki.Fingerprint(old.Root)].LoadTime, Load))
}

func waitForUsers(step Step, old DatedRoot, seen Observation, loadTime time.Duration) Wait {
	began := schedule.Latest(old.Since, seen.Started)
	w := Wait{Step: step, Root: old.Root, Until: old.Since, Limit: ByLoadTime, began: began}

	users, counted := seen.Users[pki.Fingerprint(old.Root)]
	if !counted {
		// To take a missing answer for "nobody" would drop a root that is in use.
		users.Stragglers = []string{"its users, which have not been counted"}
	}
	users.Since = schedule.Latest(users.Since, old.Since) // a count from during Trust must not predate the Switch
	// A leaf may wait for its own readers before it is reissued, so the deadline allows
	// for that Trust step as well as for the reissue.
	deadline := began.Add(2*seen.Patience() + Load)
	w.waitFor(users, seen.extended(deadline, users), loadTime)
	w.noteStall(users, seen.Timing)
	return w
}

// waitFor makes the wait last until a group has completed the step and had its load time.
func (w *Wait) waitFor(group Progress, deadline time.Time, loadTime time.Duration) {
	completed, limit := group.Since, ByLoadTime
	if len(group.Stragglers) > 0 || deadline.Before(completed) {
		completed, limit = deadline, ByDeadline
	}
	if until := completed.Add(loadTime); until.After(w.Until) {
		w.Until, w.Limit = until, limit
	}
	if len(w.Stragglers) == 0 {
		w.Stragglers = group.Stragglers // no copy: each of a fleet's leaves has the same long list
	} else if len(group.Stragglers) > 0 {
		both := slices.Concat(w.Stragglers, group.Stragglers)
		slices.Sort(both)
		w.Stragglers = slices.Compact(both) // a Secret's own reader is among its peers' readers too
	}
}

// noteStall works out when a group makes the wait stuck: early enough for a person to see
// that before the deadline. It changes no deadline.
func (w *Wait) noteStall(group Progress, t Timing) {
	if len(group.Stragglers) > 0 && group.BackloggedSince.IsZero() {
		w.stuckFrom = schedule.Earliest(w.stuckFrom, schedule.Latest(group.Since, w.began).Add(min(t.Patience()/2, maxStall)))
	}
}

// Patience is how long a step waits for a straggler.
func (t Timing) Patience() time.Duration { return max(t.Settle, minPatience) }

// extended moves a deadline on while the number of stragglers keeps falling, as
// it does when a large fleet is reissued at a bounded rate, or while certlet has
// yet to get to one of them.
func (t Timing) extended(deadline time.Time, group Progress) time.Time {
	stalled := group.Since
	if len(group.Stragglers) > 0 {
		stalled = stalled.Add(t.Patience())
	}
	moved, limit := schedule.Latest(deadline, stalled), deadline.Add(maxExtension)
	// A straggler that is queued again only after the deadline has had its turn.
	if backlogged := group.BackloggedSince; !backlogged.IsZero() && backlogged.Before(moved) {
		return limit
	}
	return schedule.Earliest(moved, limit)
}
