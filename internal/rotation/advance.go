package rotation

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/schedule"
)

// State is the input to Advance for one leaf Secret or one certlet issuer's CA.
type State struct {
	History RootHistory
	// Own is the root of the present chain, or nil. StuckSince is when it turned out that
	// this chain cannot be replaced for now, and is otherwise zero. From then on a distrust
	// request for Own or a pending root runs towards its deadline, as after a Switch.
	Own        *x509.Certificate
	StuckSince time.Time
	// Handover is nil unless the certificate or the signing root is to be replaced.
	Handover *Handover
	// CASince is when a certlet issuer's CA began to sign with its present root. It is
	// zero for a leaf Secret. With it set, Advance also tracks the CA's Switch step, which
	// lasts until the leaves under the old root have been reissued.
	CASince time.Time
	// WasRotating tells that the CA's status shows a step, so a Switch from before this
	// controller started has yet to be seen to its end.
	WasRotating bool
}

func (s State) isCA() bool { return !s.CASince.IsZero() }

// Handover is a move from one chain to another.
type Handover struct {
	// Old and Next are the chains' roots. Either is nil if it is not known.
	Old, Next *x509.Certificate
	// OldOwnCA tells that the Secret has held Old as a root CA, with its key.
	OldOwnCA bool
	// Signed tells that the new chain has been signed and can be stored. Until then the
	// handover can complete Trust, but cannot Switch.
	Signed bool
	// SkipTrust omits the Trust step. It is for a handover that cannot make a reader
	// reject the server, as when the old chain has expired or both have the same root.
	SkipTrust bool
	// ForgetOld keeps Old from becoming a previous root in the root history, as when the
	// old chain did not lead to Old or another writer put that chain in the Secret.
	ForgetOld bool
	// Distrusting tells that Old is to be distrusted. Its key may have leaked, so Trust
	// then passes over any straggler at the deadline.
	Distrusting bool

	// PublishedAt is when the Trust step for Next began. It is zero if it has yet to begin.
	PublishedAt time.Time
	// OldChainEnd is when the old chain stops working.
	OldChainEnd time.Time
	// Overlap is the least time between publishing Next and using it.
	Overlap time.Duration
	// Shared tells that all Secrets under Old are moving to Next. Their servers may verify
	// each other by ca.crt, so Trust also waits for Next to be in every such ca.crt.
	Shared bool
	// Settle is how long pods need to load such a ca.crt, or a Mounted reader.
	Settle time.Duration
}

// Result is what is to be stored and reported.
type Result struct {
	History RootHistory
	// Switched tells that the new chain takes over now.
	Switched bool
	// Published is the root whose Trust step begins now, if any.
	Published *x509.Certificate
	// Ended are the Trust and Retire steps that end now.
	Ended []Wait
	// Waiting is the earliest step that is still in progress, if any.
	Waiting *Wait
	// OverdueSwitch is a CA's Switch whose deadline has passed with leaves left. A wait is
	// in Ended only once, but OverdueSwitch is in every Result until those leaves have
	// been reissued.
	OverdueSwitch *Wait
	// Dropped counts the unexpired roots for which the root history has no more room.
	Dropped int
	// Wake is when to advance again even if the Observation stays the same, or zero.
	Wake time.Time
}

// InTrust reports whether the handover is waiting for readers.
func (r Result) InTrust() bool { return r.Waiting != nil && r.Waiting.Step == Trust }

// Advance takes a rotation as far as it can go at now. seen must answer s.Questions.
func Advance(s State, seen Observation, now time.Time) Result {
	r := Result{History: s.History}
	if s.Handover != nil && r.trust(s, seen, now) && s.Handover.Signed {
		r.switchOver(*s.Handover, now)
	}
	if since := s.CASince; s.isCA() {
		if r.Switched {
			since = now
		}
		if s.WasRotating || !since.Before(seen.Started) {
			r.watchLeaves(since, seen, now)
		}
	}
	if r.Switched {
		s.Own, s.StuckSince = s.Handover.Next, time.Time{}
	}
	r.retire(s, seen, now)
	r.History, r.Dropped = r.History.Capped()
	r.Wake = schedule.Earliest(r.Wake, r.History.NextExpiry())
	return r
}

// trust reports whether the Trust step is over.
func (r *Result) trust(s State, seen Observation, now time.Time) bool {
	h := *s.Handover
	if h.SkipTrust {
		return true
	}
	published := !h.PublishedAt.IsZero()
	if !published {
		h.PublishedAt = now
	}
	wait := trustWait(h, h.Shared && !s.isCA(), seen)
	if !wait.Over(now) {
		r.keepWaiting(wait, now)
		if !published {
			r.Published = h.Next
		}
		return false
	}
	// A leaf's Trust step that is over in the pass in which it began, with no stragglers,
	// is left out of Ended so that it causes no Event. A CA's change of root is always
	// reported.
	if h.Signed && (published || s.isCA() || len(wait.Stragglers) > 0) {
		r.Ended = append(r.Ended, wait)
	}
	return true
}

func (r *Result) switchOver(h Handover, now time.Time) {
	old := h.Old
	if h.ForgetOld {
		old = nil
	}
	r.Switched, r.History = true, r.History.Switched(old, h.Next, now)
	for i, entry := range r.History.Previous {
		r.History.Previous[i].OwnCA = entry.OwnCA || h.OldOwnCA && entry.Root.Equal(old)
	}
}

// watchLeaves tracks a CA's Switch step: the reissue of its leaves after it changed its
// root at switched. The step is only reported, and holds up no other, so a Switch that
// ended before this controller started is not tracked again.
func (r *Result) watchLeaves(switched time.Time, seen Observation, now time.Time) {
	for _, old := range r.History.Previous {
		if !old.Since.Equal(switched) {
			continue
		}
		switch wait := switchWait(old, seen); {
		case len(wait.Stragglers) == 0:
		case wait.Over(now):
			r.OverdueSwitch = &wait
		default:
			r.keepWaiting(wait, now)
		}
	}
}

// retire distrusts each root that has a distrust request, once its Retire wait is over.
func (r *Result) retire(s State, seen Observation, now time.Time) {
	s.History = r.History
	for _, request := range s.History.Requested {
		old, inUse := s.retiring(request)
		if inUse {
			continue
		}
		if old.Root != nil {
			wait := retireWait(old, seen)
			if !wait.Over(now) {
				r.keepWaiting(wait, now)
				continue
			}
			r.Ended = append(r.Ended, wait)
		}
		r.History.Distrusted = append(slices.Clip(r.History.Distrusted), request)
	}
	r.History = r.History.tidy(nil, now)
}

// retiring finds the root of a distrust request, with the time at which its Retire step
// began. inUse tells that the step has yet to begin. The root is nil if the root history
// no longer holds it, and there is then nothing to wait for.
func (s State) retiring(request DistrustedRoot) (old DatedRoot, inUse bool) {
	leaving := slices.Concat(s.History.Previous, s.History.Orphaned)
	if !s.StuckSince.IsZero() && !request.Deferred {
		for _, root := range roots(s.History.Pending).With(s.Own) {
			leaving = append(leaving, DatedRoot{Root: root, Since: s.StuckSince})
		}
	}
	for _, entry := range leaving {
		if request.is(entry.Root) {
			return DatedRoot{Root: entry.Root, Since: schedule.Latest(entry.Since, request.Since)}, false
		}
	}
	return DatedRoot{}, slices.ContainsFunc(s.History.all(s.Own), request.is)
}

func (r *Result) keepWaiting(wait Wait, now time.Time) {
	if r.Waiting == nil {
		r.Waiting = &wait
	}
	r.Wake = schedule.Earliest(r.Wake, wait.nextChange(now))
}
