// Package progress is a rotation as an object's status shows it: its step, whom it waits
// for and until when, and whom it has left behind.
//
// cert-manager's Certificate has no room for a field of certlet's, so every kind shows this
// in the messages of two conditions. text.go is the only place that writes or reads those
// messages. A controller gets its Status from a [Reporter], and a command from [OfConditions]
// or [OfCertificate].
package progress

import (
	"time"

	"github.com/certlet/certlet/internal/rotation"
)

// Status is all that one issuer, Certificate or CertificateImport shows of its rotations.
type Status struct {
	// Waiting is the condition Rotating. It is nil unless a step is in progress.
	Waiting *Wait
	// Missed is the condition DeadlineMissed. It is nil unless the latest rotation has
	// left somebody behind.
	Missed *Miss
}

// Wait is a step in progress. Of a message that an older controller wrote, only Step and Root are known.
type Wait struct {
	Step rotation.Step
	// Root is the short fingerprint of the new root in Trust, and otherwise of the old one.
	Root string
	// Deadline is when the step ends if nothing changes, and Limit is why then.
	Deadline time.Time
	Limit    rotation.Limit
	// For is empty if the step only waits for time to pass.
	For rotation.Stragglers
	// Stuck tells that For has stopped getting shorter, and that certlet has no work queued
	// that would shorten it. Such a step needs a person, or else it runs into its deadline.
	Stuck bool
}

// Provisional reports whether the deadline would mislead a person. Most Trust steps begin with a reader
// that is milliseconds behind, and that they would wait for until the old chain is half gone. That
// deadline of months matters only once the reader is stuck.
func (w Wait) Provisional() bool {
	return w.Limit == rotation.ByOldChain && w.For.Count() > 0 && !w.Stuck
}

// overdueAfter allows for a busy controller, and for a reader's clock that is ahead of the controller's.
const overdueAfter = time.Minute

// Overdue reports whether the deadline is well past. A controller would have ended the step
// or shown a later deadline, so none is acting on the object.
func (w Wait) Overdue(now time.Time) bool {
	return !w.Deadline.IsZero() && now.After(w.Deadline.Add(overdueAfter))
}

// Miss is a step that went on at its deadline without some of those that it waited for.
type Miss struct {
	Step rotation.Step
	// Root is as in Wait.
	Root       string
	At         time.Time
	LeftBehind rotation.Stragglers
}
