package rotation

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
)

// Questions are what must be found out about the cluster to advance a State.
type Questions struct {
	// Next, if set, asks which of the Secret's or CA's own readers lack this root.
	Next *x509.Certificate
	// PeersUnder, if set, asks the same of all Secrets under this root, and of their readers.
	PeersUnder *x509.Certificate
	// Leaving asks which Secrets and readers still present a chain under each of these
	// roots.
	Leaving pki.Certificates
}

// Questions lists what Advance will need to know.
func (s State) Questions() Questions {
	var q Questions
	for _, request := range s.History.Requested {
		old, _ := s.retiring(request)
		q.Leaving = q.Leaving.With(old.Root)
	}
	for _, old := range s.History.Previous {
		if s.isCA() && old.Since.Equal(s.CASince) {
			q.Leaving = q.Leaving.With(old.Root)
		}
	}
	h := s.Handover
	if h == nil {
		return q
	}
	// If Advance switches in this call, the old root becomes a previous root, and the same
	// call goes on to its Switch and Retire steps. So its users are asked for now.
	if h.Signed && (s.History.Requested.Has(h.Old) || s.isCA()) {
		q.Leaving = q.Leaving.With(h.Old)
	}
	if !h.SkipTrust {
		q.Next = h.Next
		if h.Shared {
			q.PeersUnder = h.Old
		}
	}
	return q
}

// Observation answers Questions.
type Observation struct {
	Timing
	// Readers answers Next, with one entry for each kind of reader that gets roots from
	// this Secret or CA.
	Readers []Progress
	// Peers answers PeersUnder.
	Peers Progress
	// Users answers Leaving, by each root's fingerprint.
	Users map[string]Progress
}

// Timing holds the controller's settings and state that every wait depends on.
type Timing struct {
	// Settle is the time that a mounted Secret gets to reach its pods.
	Settle time.Duration
	// Started is when this controller began to act. Nothing updates readers while no
	// controller runs, so deadlines count from Started at the earliest.
	Started time.Time
}

// Progress says who has yet to complete a step.
type Progress struct {
	// Stragglers are sorted.
	Stragglers []string
	// Since is when the number of stragglers last fell, or was first counted.
	Since time.Time
	// LoadTime is how long these readers take to use a root once they hold it.
	LoadTime time.Duration
	// Mounted tells that those that hold the root need the Handover's Settle to load it.
	Mounted bool
	// BackloggedSince is since when some straggler has waited for nothing but certlet or its rollouts, or zero.
	BackloggedSince time.Time
	// Refusing tells that a straggler calls the very server that is to change its chain, and
	// that certlet has yet to succeed in giving it the root. RefusedUntil is when that last
	// stopped being so, or zero.
	Refusing     bool
	RefusedUntil time.Time
}

// Equal reports whether p and other make the same wait.
func (p Progress) Equal(other Progress) bool {
	return slices.Equal(p.Stragglers, other.Stragglers) && p.LoadTime == other.LoadTime && p.Mounted == other.Mounted && p.Refusing == other.Refusing &&
		p.Since.Equal(other.Since) && p.BackloggedSince.Equal(other.BackloggedSince) && p.RefusedUntil.Equal(other.RefusedUntil)
}
