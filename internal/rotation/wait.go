package rotation

import (
	"crypto/x509"
	"fmt"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
)

// Step names a step of a rotation. It is the reason of the Rotating condition.
type Step string

// The steps, in order.
const (
	Trust  Step = "Trust"
	Switch Step = "Switch"
	Retire Step = "Retire"
)

// Describe says what the step does with a root, which is given by its short fingerprint.
func (s Step) Describe(root string) string {
	switch s {
	case Trust:
		return fmt.Sprintf("Root %s is published, and will be used once its readers have loaded it", root)
	case Switch:
		return fmt.Sprintf("Certificates under root %s are being reissued", root)
	default:
		return fmt.Sprintf("Root %s will be dropped once nothing needs it", root)
	}
}

// Limit is what decides when a wait ends. Its value completes "until TIME, when ...".
type Limit string

// The limits of a wait.
const (
	ByOverlap  Limit = "the overlap has passed"
	ByLoadTime Limit = "its readers have had time to load the change"
	ByDeadline Limit = "it goes on without those that lag"
	ByOldChain Limit = "the old chain is too near its end to wait longer"
	ByPace     Limit = "its turn comes"
)

// Wait is the state of a step: whom it waits for, until when, and why then.
type Wait struct {
	Step Step
	// Root is the new root in Trust, and otherwise the old one.
	Root *x509.Certificate
	// Stragglers have yet to complete the step. Once the step is over, they are the ones
	// that missed its deadline. They are sorted, and shared with other waits: do not change them.
	Stragglers []string
	// Until is when the step ends if nothing changes.
	Until time.Time
	Limit Limit
	// Shared tells that every leaf under the same CA has a wait with the same stragglers.
	Shared bool

	began time.Time
	// stuckFrom is when the wait counts as stuck if its stragglers get no fewer, or zero.
	stuckFrom time.Time
	// refusedFrom is the deadline that does not apply because of Progress.Refusing, or zero.
	refusedFrom time.Time
}

// Refused reports whether Trust has gone past its usual deadline, for a reader that would
// reject the server after the Switch. w may be nil.
func (w *Wait) Refused(now time.Time) bool {
	return w != nil && !w.refusedFrom.IsZero() && !now.Before(w.refusedFrom)
}

// Fault is the lasting Warning for an object in namespace whose wait is Refused, and otherwise nil.
func (w *Wait) Fault(namespace string, now time.Time) *problem.Problem {
	if !w.Refused(now) {
		return nil
	}
	return problem.New("RotationHeld", "The present certificate stays in use, since root %s has not reached %s. Run `certlet doctor` to see why. At %s certlet goes on regardless",
		pki.ShortFingerprint(w.Root), w.ShownIn(namespace), w.Until.UTC().Format(time.RFC3339))
}

// Stuck reports whether some stragglers have stopped getting fewer, with no work of certlet's queued for them.
func (w Wait) Stuck(now time.Time) bool { return !w.stuckFrom.IsZero() && !now.Before(w.stuckFrom) }

// Age is how long this controller has had the step in progress.
func (w Wait) Age(now time.Time) time.Duration { return now.Sub(w.began) }

// Over reports whether the step has ended.
func (w Wait) Over(now time.Time) bool { return !now.Before(w.Until) }

// nextChange is when time alone next changes the wait: it becomes stuck, refused or over.
func (w Wait) nextChange(now time.Time) time.Time {
	next := w.Until
	for _, instant := range []time.Time{w.stuckFrom, w.refusedFrom} {
		if instant.After(now) {
			next = schedule.Earliest(next, instant)
		}
	}
	return next
}

// String describes a step in progress in words that stay the same until it ends.
func (w Wait) String() string {
	return w.Step.Describe(pki.ShortFingerprint(w.Root)) + ", or at the step's deadline"
}

// Detail tells the log whom the step waits for and until when, as things stand.
func (w Wait) Detail() string {
	whom := ""
	if len(w.Stragglers) > 0 {
		whom = " for " + w.ShownIn("").String()
	}
	return fmt.Sprintf("%s waits%s until %s, when %s", w.Step, whom, w.Until.UTC().Format(time.RFC3339), w.Limit)
}
