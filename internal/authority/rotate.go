package authority

import (
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// defaultOverlap is long because certlet cannot observe readers outside the cluster,
// which need time to get the new root too.
const defaultOverlap = 24 * time.Hour

// Cause is why a root is replaced, as the log gives it.
type Cause string

const (
	causeAge     Cause = "HalfLife"
	causeSpec    Cause = "SpecChanged"
	causeRequest Cause = "Requested"
)

// RotationCause says why the signing root should be replaced, or is empty.
func (s State) RotationCause(issuer Issuer, now time.Time) Cause {
	asked, _ := pki.ParseFingerprints(issuer.GetAnnotations()[certletv1.RotateAnnotation])
	switch {
	case s.distrusting(), len(asked) == 1 && asked[0].Matches(pki.Fingerprint(s.Signing.Cert())):
		return causeRequest
	case !s.Signing.fits(issuer):
		return causeSpec
	case !now.Before(s.Signing.halfLife()):
		return causeAge
	default:
		return ""
	}
}

// WithNextRoot makes the next root if a rotation is due. Apart from that root's
// key, the result is a pure function of the arguments.
func (s State) WithNextRoot(issuer Issuer, now time.Time) (State, error) {
	if next := s.Next; next != nil && (s.keyless.Requested.Has(next.Cert()) || !next.fits(issuer) || pki.Expired(next.Cert(), now)) {
		// A next root has signed nothing, so it can be withdrawn at once.
		s.keyless.Distrusted, s.Next = s.keyless.Distrusted.With(next.Cert()), nil
	}
	if s.Next != nil || s.RotationCause(issuer, now) == "" {
		return s, nil
	}
	next, err := newRoot(issuer, now)
	s.Next = &Root{KeyPair: next.KeyPair}
	return s, err
}

// Rotation returns the CA's state as the input to rotation.Advance.
func (s State) Rotation(issuer Issuer, trustSettle time.Duration, now time.Time) rotation.State {
	state := rotation.State{History: s.History(), Own: s.Signing.Cert(), CASince: s.Signing.since}
	if s.Next != nil {
		state.Handover = &rotation.Handover{
			Old: s.Signing.Cert(), Next: s.Next.Cert(), Signed: true, Distrusting: s.distrusting(),
			PublishedAt: s.Next.since, OldChainEnd: s.Signing.Cert().NotAfter,
			Shared: true, Settle: settle(issuer, trustSettle), Overlap: overlap(issuer, s.RotationCause(issuer, now), trustSettle),
		}
		if s.distrusting() {
			state.Handover.Overlap = min(state.Handover.Overlap, trustSettle) // a leaked key cannot wait for readers outside the cluster
		}
	}
	return state
}

// After returns the CA as the result of rotation.Advance leaves it.
func (s State) After(result rotation.Result, now time.Time) State {
	switch {
	case result.Switched:
		s.Signing, s.Next = Root{s.Next.KeyPair, now}, nil
	case result.Published != nil:
		s.Next = &Root{s.Next.KeyPair, now}
	}
	return s.withHistory(result.History)
}

// NextRotation is when the signing root reaches half of its life and is to be replaced.
// It is zero if there is a next root already.
func (s State) NextRotation() time.Time {
	if s.Next != nil {
		return time.Time{}
	}
	return s.Signing.halfLife()
}

// IssuingCA returns the CA as the Secrets under it see it, without its keys.
func (s State) IssuingCA(issuer Issuer, trustSettle time.Duration) *rotation.IssuingCA {
	// A CA Secret that has just been restored lacks the requests that were made since its backup.
	history := s.WithRequests(issuer, s.Signing.since).History()
	return &rotation.IssuingCA{Chain: s.Signing.Chain, Until: s.Signing.Chain.End(), History: history, Settle: settle(issuer, trustSettle)}
}

// overlap is the least time from publishing a root to signing with it. Someone
// who asks for a rotation is waiting for it, so the default does not apply then.
func overlap(issuer Issuer, cause Cause, trustSettle time.Duration) time.Duration {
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
