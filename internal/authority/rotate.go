package authority

import (
	"slices"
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
	causeAge      Cause = "HalfLife"
	causeSpec     Cause = "SpecChanged"
	causeRequest  Cause = "Requested"
	causeSupplied Cause = "CASupplied"
)

// RotationCause says why the signing root should be replaced, or is empty.
func (s State) RotationCause(issuer Issuer, now time.Time) Cause {
	switch {
	case s.distrusting(), s.askedToRotate(issuer):
		return causeRequest
	case s.Next != nil && s.Next.Supplied:
		return causeSupplied
	case !s.Signing.fits(issuer):
		return causeSpec
	case !now.Before(HalfLife(s.Signing.Cert())):
		return causeAge
	default:
		return ""
	}
}

func (s State) askedToRotate(issuer Issuer) bool {
	asked, _ := pki.ParseFingerprints(issuer.GetAnnotations()[certletv1.RotateAnnotation])
	return len(asked) == 1 && asked[0].Matches(pki.Fingerprint(s.Signing.Root()))
}

// WithNext takes up the supplied CA, or else makes the next root if a rotation is due. Apart
// from that root's key, the result is a pure function of the arguments.
//
// While spec.ca offers nothing usable, the present CA goes on as it is: a root of certlet's own
// still renews itself, and a supplied CA is never left for one.
func (s State) WithNext(issuer Issuer, supply Supply, now time.Time) (State, error) {
	if supply.CA != nil {
		return s.withSupplied(*supply.CA, now).withComing(supply.Coming, now), nil
	}
	s = s.withComing(nil, now)
	waits := s.Signing.Supplied && issuer.GetSpec().CA != nil
	if next := s.Next; next != nil && (waits || s.keyless.Distrusts().Rejects(next.Root()) || !next.fits(issuer) || pki.Expired(next.Root(), now)) {
		s = s.withoutNext(now)
	}
	if waits || s.Next != nil || s.RotationCause(issuer, now) == "" {
		return s, nil
	}
	next, err := newRoot(issuer, now)
	s.Next = &CA{KeyPair: next.KeyPair}
	return s, err
}

// withoutNext withdraws the next CA. A root of certlet's own has signed nothing, so it can leave
// the bundles at once. Others sign under a supplied one, and it may be supplied again.
func (s State) withoutNext(now time.Time) State {
	if s.Next.Supplied {
		s.keyless = s.keyless.Switched(s.Next.Root(), s.Signing.Root(), now)
	} else {
		s.keyless.Distrusted = s.keyless.Distrusted.With(s.Next.Root())
	}
	s.Next = nil
	return s
}

// Rotation returns the CA's state as the input to rotation.Advance.
func (s State) Rotation(issuer Issuer, trustSettle time.Duration, now time.Time) rotation.State {
	state := rotation.State{History: s.History(), Own: s.Signing.Root(), CASince: s.Signing.since}
	if s.Next != nil {
		state.Handover = &rotation.Handover{
			Old: s.Signing.Root(), Next: s.Next.Root(), Signed: true, Distrusting: s.distrusting(),
			PublishedAt: s.Next.since, OldChainEnd: s.Signing.Chain.End(),
			Shared: true, Settle: settle(issuer, trustSettle), Overlap: overlap(issuer, s.RotationCause(issuer, now), trustSettle),
		}
		state.Handover.SkipTrust = s.keyless.Distrusted.Has(s.Signing.Root()) // a CA above has, and nothing works any more
		if s.distrusting() {
			state.Handover.Overlap = min(state.Handover.Overlap, trustSettle) // a leaked key cannot wait for readers outside the cluster
		}
	}
	return state
}

// After returns the CA as the result of rotation.Advance leaves it.
func (s State) After(result rotation.Result, now time.Time) State {
	if result.Switched || result.Published != nil {
		next := *s.Next
		next.since, s.Next = now, &next
		if result.Switched {
			s = s.signingWith(next)
			s.Next = nil
		}
	}
	s = s.withHistory(result.History)
	known := s.History()
	s.foreign = slices.DeleteFunc(slices.Clone(s.foreign), func(root string) bool { return !known.Knows(root, s.Signing.Root()) })
	return s
}

// NextRotation is when the signing root reaches half of its life and is to be replaced.
// It is zero if there is a next root already, or the CA is a supplied one.
func (s State) NextRotation() time.Time {
	if s.Next != nil || s.Signing.Supplied {
		return time.Time{}
	}
	return HalfLife(s.Signing.Cert())
}

// IssuingCA returns the CA as the Secrets under it see it, without its keys.
func (s State) IssuingCA(issuer Issuer, trustSettle time.Duration) *rotation.IssuingCA {
	// A CA Secret that has just been restored lacks the requests that were made since its backup.
	history := s.WithRequests(issuer, s.Signing.since).History()
	return &rotation.IssuingCA{Chain: s.Signing.Chain, Cross: s.Signing.Cross, Until: s.Signing.Chain.End(), History: history, Settle: settle(issuer, trustSettle)}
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
