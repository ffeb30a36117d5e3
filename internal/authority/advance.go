package authority

import (
	"strings"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
)

const defaultOverlap = 24 * time.Hour

// advance is one pass over a CA.
type advance struct {
	state state
	// ended are the steps that this pass completes, and waiting is the one in
	// progress, if any.
	ended   []rotation.Wait
	waiting *rotation.Wait
	dropped int
	wake    time.Time
}

// Rotation causes, as the log gives them.
const (
	causeAge     = "HalfLife"
	causeSpec    = "SpecChanged"
	causeRequest = "Requested"
)

// rotationCause says why the signing root should be replaced, or is empty.
func rotationCause(issuer Issuer, signing root, now time.Time) string {
	annotations := issuer.GetAnnotations()
	switch {
	case strings.EqualFold(annotations[certletv1.RotateAnnotation], pki.Fingerprint(signing.cert())),
		rotation.DistrustRequestsIn(annotations).Has(signing.cert()):
		return causeRequest
	case !signing.fits(issuer):
		return causeSpec
	case !now.Before(signing.halfLife()):
		return causeAge
	default:
		return ""
	}
}

// step works out a CA's next state. Apart from making a key for a new root, it
// is a pure function of its arguments.
func step(issuer Issuer, s state, timing rotation.Timing, survey rotation.Survey, now time.Time) (advance, error) {
	requested := rotation.DistrustRequestsIn(issuer.GetAnnotations())
	if s.next != nil && (requested.Has(s.next.cert()) || !s.next.fits(issuer) || pki.Expired(s.next.cert(), now)) {
		// It has signed nothing, so it can go at once.
		s.retired.Distrusted, s.next = s.retired.Distrusted.With(s.next.cert()), nil
	}
	cause := rotationCause(issuer, s.signing, now)
	if s.next == nil && cause != "" {
		next, err := newRoot(issuer, now)
		if err != nil {
			return advance{}, err
		}
		s.next = &next
	}

	var a advance
	if s.next != nil {
		wait := timing.AwaitTrust(rotation.Handover{
			Old: s.signing.cert(), Next: s.next.cert(),
			Published: s.next.since, End: s.signing.cert().NotAfter,
			Peers: true, Settle: settle(issuer, timing.Settle), Overlap: overlap(issuer, cause, timing.Settle),
		}, survey)
		if a.follow(wait, now) {
			s.retired = s.retired.Switched(s.signing.cert(), s.next.cert(), now)
			s.signing, s.next = root{s.next.KeyPair, now}, nil
		}
	}

	a.showSwitch(s, timing, survey, now)
	var waits []rotation.Wait
	s.retired, waits = s.retired.Retire(requested, timing, survey, now)
	for _, wait := range waits {
		a.follow(wait, now)
	}
	capped, dropped := s.history().Capped()
	s.retired.Previous, a.dropped = capped.Previous, dropped

	a.state, a.wake = s, schedule.Earliest(a.wake, s.history().NextExpiry())
	if s.next == nil {
		a.wake = schedule.Earliest(a.wake, s.signing.halfLife())
	}
	return a, nil
}

// follow notes a wait, and reports whether it is over.
func (a *advance) follow(wait rotation.Wait, now time.Time) bool {
	if wait.Over(now) {
		a.ended = append(a.ended, wait)
		return true
	}
	if a.waiting == nil {
		a.waiting = &wait
	}
	a.wake = schedule.Earliest(a.wake, wait.Recheck(now))
	return false
}

// showSwitch follows the reissue of leaves after the last change of root.
// Nothing waits for it, so it is not begun anew after a restart.
func (a *advance) showSwitch(s state, timing rotation.Timing, survey rotation.Survey, now time.Time) {
	for _, old := range s.retired.Previous {
		if !old.Since.Equal(s.signing.since) || old.Since.Before(timing.Started) {
			continue
		}
		if wait := timing.AwaitSwitch(old, survey); len(wait.Stragglers) > 0 {
			a.follow(wait, now)
		}
	}
}

// overlap is the time from publishing a root to signing with it. The default
// is generous for readers outside the cluster, but who asks for a rotation
// wants it now.
func overlap(issuer Issuer, cause string, trustSettle time.Duration) time.Duration {
	switch {
	case issuer.GetSpec().Overlap != nil:
		return issuer.GetSpec().Overlap.Duration
	case cause == causeRequest:
		return trustSettle
	default:
		return defaultOverlap
	}
}

// settle is how long every leaf must have held a root before it is used.
func settle(issuer Issuer, trustSettle time.Duration) time.Duration {
	return min(trustSettle, overlap(issuer, "", trustSettle))
}
