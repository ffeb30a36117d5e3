package trust

import (
	"context"
	"crypto/x509"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

const (
	// costFactor keeps the counting of a large fleet to about a tenth of one core: a
	// shared answer is reused for this many times as long as it took to compute.
	costFactor = 10
	// forgetAfter is how long an answer that nobody asks for is remembered.
	forgetAfter = time.Hour
)

// Surveyor puts a rotation's questions to the readers. It remembers when each answer's
// number of stragglers last fell, in memory only: after a restart the waits begin again,
// which makes them longer and never shorter.
type Surveyor struct {
	now     func() time.Time
	secrets leafSecrets
	readers []Reader
	settle  time.Duration

	mu      sync.Mutex
	started time.Time
	answers map[question]answer
	swept   time.Time
}

// question is the key of a remembered answer. With secret set, it is about that Secret's
// readers of one kind, and reader is an index into Surveyor.readers. Otherwise it is
// about everything under the old root, and all passes share the answer.
type question struct {
	secret    Origin
	reader    int
	old, next string
}

type answer struct {
	rotation.Progress
	asked, reusableUntil time.Time
}

// NewSurveyor must be called before the caches start. settle is --trust-settle, and
// backlogs are those of the controllers that act on Certificates.
func NewSurveyor(c *kube.Cluster, mode kube.Mode, settle time.Duration, backlogs []*kube.Backlog, readers ...Reader) *Surveyor {
	s := &Surveyor{now: c.Now, secrets: newLeafSecrets(c, backlogs), readers: readers, settle: settle, answers: map[question]answer{}}
	mode.OnChange(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.started = time.Time{}
	})
	return s
}

// Observe answers a rotation's questions about its scope. What it reads is not
// tracked: a waiting rotation asks again on a timer.
func (s *Surveyor) Observe(ctx context.Context, scope Scope, asked rotation.Questions) rotation.Observation {
	ctx = kube.Untracked(ctx)
	seen := rotation.Observation{Timing: s.timing()}
	if asked.Next != nil {
		seen.Readers = s.ownReaders(ctx, scope, asked.Next)
	}
	if asked.PeersUnder != nil {
		seen.Peers = s.peers(ctx, asked.PeersUnder, asked.Next)
	}
	if len(asked.Leaving) > 0 {
		seen.Users = map[string]rotation.Progress{}
	}
	for _, root := range asked.Leaving {
		seen.Users[pki.Fingerprint(root)] = s.users(ctx, root)
	}
	return seen
}

// timing counts deadlines from this replica's first pass in its present mode.
func (s *Surveyor) timing() rotation.Timing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started.IsZero() {
		s.started = s.now()
	}
	return rotation.Timing{Settle: s.settle, Started: s.started}
}

func (s *Surveyor) ownReaders(ctx context.Context, scope Scope, next *x509.Certificate) []rotation.Progress {
	var all []rotation.Progress
	for i, reader := range s.readers {
		if lag := reader.Lacking(ctx, scope, next); lag.Concerned {
			all = append(all, s.remember(question{secret: scope.Origins[0], reader: i, next: pki.Fingerprint(next)}, lag, 0))
		}
	}
	return all
}

func (s *Surveyor) peers(ctx context.Context, old, next *x509.Certificate) rotation.Progress {
	return s.shared(question{old: pki.Fingerprint(old), next: pki.Fingerprint(next)}, func() Lag {
		holding, all := s.secrets.peers(ctx, old, next)
		for _, reader := range s.readers {
			all.add(reader.Lacking(ctx, Scope{Origins: holding, InCACrt: true, Serverless: true}, next))
		}
		return all
	})
}

func (s *Surveyor) users(ctx context.Context, old *x509.Certificate) rotation.Progress {
	return s.shared(question{old: pki.Fingerprint(old)}, func() Lag {
		all := s.secrets.using(ctx, old)
		for _, reader := range s.readers {
			all.add(reader.Using(ctx, old))
		}
		return all
	})
}

// shared answers a question that every Secret under a root may be asking at once.
func (s *Surveyor) shared(q question, count func() Lag) rotation.Progress {
	began := s.now()
	s.mu.Lock()
	known := s.answers[q]
	s.mu.Unlock()
	if began.Before(known.reusableUntil) {
		return known.Progress
	}
	lag := count()
	slices.Sort(lag.Stragglers)
	return s.remember(q, lag, costFactor*s.now().Sub(began))
}

func (s *Surveyor) remember(q question, lag Lag, reuse time.Duration) rotation.Progress {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	a, known := s.answers[q]
	if !known || len(lag.Stragglers) < len(a.Stragglers) {
		a.Since = now
	}
	a.Stragglers, a.LoadTime, a.asked, a.reusableUntil = lag.Stragglers, lag.LoadTime, now, now.Add(reuse)
	if !lag.Backlogged {
		a.BackloggedSince = time.Time{}
	} else if a.BackloggedSince.IsZero() {
		a.BackloggedSince = now
	}
	if a.Refusing && !lag.Refusing {
		a.RefusedUntil = now
	}
	a.Refusing, a.Mounted = lag.Refusing, lag.Mounted
	s.answers[q] = a
	if now.Sub(s.swept) > forgetAfter {
		maps.DeleteFunc(s.answers, func(_ question, a answer) bool { return now.Sub(a.asked) > forgetAfter })
		s.swept = now
	}
	return a.Progress
}
