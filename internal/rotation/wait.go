// Package rotation moves certificates from one root to another without a
// failed handshake. Self-signed certificates, `ca` Issuers and certlet's own
// issuers all take the same three steps:
//
//	Trust   the new root reaches everything that verifies the certificate
//	Switch  the certificate is replaced by one under the new root
//	Retire  the old root goes when it expires, or soon if it is distrusted
//
// Everything but Report and Pacer is a pure function of its arguments.
package rotation

import (
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// Step names a step of a rotation. It is the reason of the Rotating condition.
type Step string

// The steps, in order.
const (
	Trust  Step = "Trust"
	Switch Step = "Switch"
	Retire Step = "Retire"
)

const (
	// Load is the time that API servers get to load a changed caBundle.
	Load = 2 * time.Second
	// SwitchInterval paces the reissues of a Switch.
	SwitchInterval = 50 * time.Millisecond

	// maxExtension bounds the extra time that a step gets for making progress,
	// which a tenant can feign by making and deleting Certificates.
	maxExtension = time.Hour

	minPatience      = 10 * time.Second
	minPoll, maxPoll = 100 * time.Millisecond, 5 * time.Second
	namedStragglers  = 5
)

// Progress says who has yet to follow a step.
type Progress struct {
	Stragglers []string
	// Since is when their number last fell. It is zero if there was nobody to
	// wait for.
	Since time.Time
}

// Survey reports on the readers of one Secret.
type Survey interface {
	// Targets looks for injected targets that lack next.
	Targets(next *x509.Certificate) Progress
	// Peers looks for Secrets under old whose ca.crt, or whose targets, lack next.
	Peers(old, next *x509.Certificate) Progress
	// Users looks for Secrets whose certificate is still under old.
	Users(old *x509.Certificate) Progress
}

// Timing holds the controller's part of every wait.
type Timing struct {
	// Settle is the time that a mounted Secret gets to reach its pods.
	Settle time.Duration
	// Started is when this controller began to act. Nothing could follow a
	// step while none ran, so no deadline counts from earlier.
	Started time.Time
}

// Wait is the state of a step.
type Wait struct {
	Step  Step
	Root  *x509.Certificate // the new root of a Trust, else the old one
	Until time.Time
	// Stragglers, once the wait is over, are those that it gave up on.
	Stragglers []string

	began time.Time
}

// Handover is a move from a working chain to another root.
type Handover struct {
	Old, Next *x509.Certificate
	// Published is when Next was first offered, and End is when the old chain
	// stops working.
	Published, End time.Time
	// Peers tells that other Secrets under Old are moving too, and Settle is
	// how long they need with Next in their ca.crt.
	Peers  bool
	Settle time.Duration
	// Overlap is the least time between publishing Next and using it.
	Overlap time.Duration
}

// AwaitTrust works out when h's Trust step ends.
func (t Timing) AwaitTrust(h Handover, survey Survey) Wait {
	w := Wait{Step: Trust, Root: h.Next, Until: h.Published.Add(h.Overlap), began: later(h.Published, t.Started)}
	deadline := w.began.Add(t.patience())
	w.include(survey.Targets(h.Next), deadline, Load)
	if h.Peers {
		peers := survey.Peers(h.Old, h.Next)
		w.include(peers, t.extended(deadline, peers), max(h.Settle, Load))
	}
	// No wait may cause an outage of its own: half of the old chain's time stays
	// for the Switch. A restart adds only a little, or a crash loop would use it up.
	limit := later(h.Published.Add(h.End.Sub(h.Published)/2), w.began.Add(h.End.Sub(w.began)/8))
	w.Until = earlier(w.Until, limit)
	return w
}

// AwaitSwitch works out when the certificates under a previous root have all
// been replaced, or have had their time.
func (t Timing) AwaitSwitch(old DatedRoot, survey Survey) Wait {
	return t.awaitUsers(Switch, old, survey, 0)
}

// AwaitRetire works out when a distrusted root can go: once the certificates
// that replace its own have reached their pods.
func (t Timing) AwaitRetire(old DatedRoot, survey Survey) Wait {
	return t.awaitUsers(Retire, old, survey, max(t.Settle, Load))
}

func (t Timing) awaitUsers(step Step, old DatedRoot, survey Survey, settle time.Duration) Wait {
	w := Wait{Step: step, Root: old.Root, Until: old.Since, began: later(old.Since, t.Started)}
	users := survey.Users(old.Root)
	// The users may have a Trust step of their own to sit out.
	deadline := w.began.Add(2*t.patience() + Load)
	w.include(users, t.extended(deadline, users), settle)
	return w
}

// extended moves a deadline on while the number of stragglers keeps falling, as
// it does when a large fleet is reissued at a bounded rate.
func (t Timing) extended(deadline time.Time, p Progress) time.Time {
	progress := p.Since
	if len(p.Stragglers) > 0 {
		progress = progress.Add(t.patience())
	}
	return earlier(later(deadline, progress), deadline.Add(maxExtension))
}

// patience is how long a step waits for a straggler.
func (t Timing) patience() time.Duration { return max(t.Settle, minPatience) }

func (w *Wait) include(p Progress, deadline time.Time, settle time.Duration) {
	followed := deadline
	if len(p.Stragglers) == 0 {
		followed = earlier(p.Since, deadline)
	}
	w.Until = later(w.Until, followed.Add(settle))
	w.Stragglers = append(w.Stragglers, p.Stragglers...)
}

// Over reports whether the step has ended.
func (w Wait) Over(now time.Time) bool { return !now.Before(w.Until) }

// Recheck is when to look again: often at first, as most stragglers are only
// milliseconds behind.
func (w Wait) Recheck(now time.Time) time.Time {
	if len(w.Stragglers) == 0 {
		return w.Until
	}
	return earlier(w.Until, now.Add(min(max(now.Sub(w.began)/4, minPoll), maxPoll)))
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

// LeftBehind names the stragglers of a step that is over.
func (w Wait) LeftBehind() *problem.Problem {
	names := strings.Join(w.Stragglers[:min(len(w.Stragglers), namedStragglers)], ", ")
	if more := len(w.Stragglers) - namedStragglers; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	state := "still use"
	if w.Step == Trust {
		state = "do not hold"
	}
	return problem.New("RotationDeadline", "The %s step went on at its deadline, though these %s root %s: %s. Run `certlet doctor` to see why",
		w.Step, state, pki.ShortFingerprint(w.Root), names)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
