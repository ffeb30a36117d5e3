package rotation

import (
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	"github.com/certlet/certlet/internal/pki"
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

const (
	minPoll, maxPoll = 100 * time.Millisecond, 5 * time.Second
	namedStragglers  = 5
)

// Wait is the state of a step: whom it waits for, until when, and why then.
type Wait struct {
	Step Step
	// Root is the new root in Trust, and otherwise the old one.
	Root *x509.Certificate
	// Stragglers have yet to complete the step. Once the step is over, they are the ones
	// that missed its deadline.
	Stragglers []string
	// Until is when the step ends if nothing changes.
	Until time.Time
	Limit Limit

	began time.Time
}

// Over reports whether the step has ended.
func (w Wait) Over(now time.Time) bool { return !now.Before(w.Until) }

// recheck is when to look again: often at first, as most stragglers are only
// milliseconds behind.
func (w Wait) recheck(now time.Time) time.Time {
	if len(w.Stragglers) == 0 {
		return w.Until
	}
	return schedule.Earliest(w.Until, now.Add(min(max(now.Sub(w.began)/4, minPoll), maxPoll)))
}

// String describes a step in progress. It names no straggler and no time, so
// that a status which shows it is written once.
func (w Wait) String() string {
	root := pki.ShortFingerprint(w.Root)
	switch w.Step {
	case Trust:
		return fmt.Sprintf("Root %s is published, and will be used once its readers have loaded it", root)
	case Switch:
		return fmt.Sprintf("Certificates under root %s are being reissued", root)
	default:
		return fmt.Sprintf("Root %s will be dropped once nothing needs it", root)
	}
}

// Detail says whom the step waits for and until when, as things stand.
func (w Wait) Detail() string {
	whom := ""
	if len(w.Stragglers) > 0 {
		whom = " for " + w.stragglerNames()
	}
	return fmt.Sprintf("%s waits%s until %s, when %s", w.Step, whom, w.Until.UTC().Format(time.RFC3339), w.Limit)
}

func (w Wait) stragglerNames() string {
	names := strings.Join(w.Stragglers[:min(len(w.Stragglers), namedStragglers)], ", ")
	if more := len(w.Stragglers) - namedStragglers; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return names
}
