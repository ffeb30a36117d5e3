package progress

import (
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// Within one step, the time between two changes of a status is half of the step's age, within these limits.
const minPause, maxPause = 5 * time.Second, time.Minute

// Reporter decides what one object's status shows. A step's stragglers and its deadline can change
// many times a second, so the Reporter holds changes back to keep the writes few.
// It belongs in a controller's memory, and its zero value is ready to use.
type Reporter struct {
	shown *Wait
	// began is when the step was first shown, and changed is when shown last changed.
	began, changed time.Time

	// missed outlives the pass that saw it, whose status write may fail. It replaces what the
	// status has only once knowsMissed is set.
	missed      *rotation.Wait
	missedAt    time.Time
	knowsMissed bool
}

// Stored takes note of a Result that has been stored. A new root or certificate ends the
// record of an earlier rotation's missed deadline.
func (r *Reporter) Stored(result rotation.Result, now time.Time) {
	if result.Published != nil || result.Switched {
		r.missed, r.knowsMissed = nil, true
	}
	for _, wait := range result.Ended {
		r.Ended(wait, now)
	}
}

// Ended takes note of a step that is over, with or without stragglers.
func (r *Reporter) Ended(wait rotation.Wait, now time.Time) {
	if len(wait.Stragglers) > 0 {
		r.missed, r.missedAt, r.knowsMissed = &wait, now.UTC().Truncate(time.Second), true
	}
}

// Status returns what an object in namespace is to show in place of previous. waiting is its step
// in progress, or nil. wake is when a change that is held back can be shown, or zero.
func (r *Reporter) Status(namespace string, previous Status, waiting *rotation.Wait, now time.Time) (s Status, wake time.Time) {
	wake = r.update(namespace, waiting, now)
	s = Status{Waiting: r.shown}
	if wait := r.missed; wait != nil {
		s.Missed = &Miss{Step: wait.Step, Root: pki.ShortFingerprint(wait.Root), At: r.missedAt, LeftBehind: wait.ShownIn(namespace)}
	} else if !r.knowsMissed {
		s.Missed = previous.Missed
	}
	return s, wake
}

func (r *Reporter) update(namespace string, waiting *rotation.Wait, now time.Time) (wake time.Time) {
	if waiting == nil {
		r.shown = nil
		return time.Time{}
	}
	latest := waitOf(*waiting, namespace, now)
	if r.shown == nil || r.shown.Step != latest.Step || r.shown.Root != latest.Root {
		r.shown, r.began, r.changed = &latest, now, now
		return time.Time{}
	}
	outlasted := !now.Before(r.shown.Deadline)
	// Every leaf under one CA waits for the same stragglers. If each showed them dwindle, the
	// writes would grow with the square of the number of leaves.
	dwindling := waiting.Shared && latest.For.Count() > 0 && !latest.Stuck && !r.shown.Stuck
	if latest.Message() == r.shown.Message() || dwindling && !outlasted {
		return time.Time{}
	}
	pause := min(max(r.changed.Sub(r.began)/2, minPause), maxPause)
	if outlasted {
		pause = minPause
	}
	if due := r.changed.Add(pause); now.Before(due) {
		return due
	}
	r.shown, r.changed = &latest, now
	return time.Time{}
}

func waitOf(wait rotation.Wait, namespace string, now time.Time) Wait {
	return Wait{
		Step: wait.Step, Root: pki.ShortFingerprint(wait.Root), For: wait.ShownIn(namespace), Stuck: wait.Stuck(now), Limit: wait.Limit,
		Deadline: wait.Until.UTC().Add(time.Second - 1).Truncate(time.Second), // rounded up, so that the step is over by then
	}
}
