package trust

import (
	"cmp"
	"context"
	"crypto/x509"
	"maps"
	"sync"
	"time"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// forgetAfter is how long an answer that nobody asks for is remembered.
const forgetAfter = time.Hour

// Surveyor puts a rotation's questions to the readers, and remembers when each answer's
// number of stragglers last fell.
type Surveyor struct {
	now     func() time.Time
	secrets leafSecrets
	readers []Reader
	settle  time.Duration

	// mu may be taken while an answer's lock is held, and not the other way round.
	mu      sync.Mutex
	started time.Time
	answers map[question]remembered
	swept   time.Time
	// open has the answers that some key waits to see change.
	open          map[question]*answer
	recountQueued bool
}

type remembered struct {
	*answer
	asked time.Time
}

// NewSurveyor must be called before the caches start. settle is --trust-settle, and
// backlogs are those of the controllers that act on Certificates.
func NewSurveyor(c *kube.Cluster, mode kube.Mode, settle time.Duration, backlogs []*kube.Backlog, readers ...Reader) *Surveyor {
	s := &Surveyor{
		now: c.Now, secrets: newLeafSecrets(c, backlogs), readers: readers, settle: settle,
		answers: map[question]remembered{}, open: map[question]*answer{},
	}
	mode.OnChange(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.started = time.Time{}
	})
	return s
}

// Observe answers a rotation's questions about its scope. If an answer has stragglers, the
// pass's key is queued again when that answer changes, provided that Loop runs.
func (s *Surveyor) Observe(ctx context.Context, scope Scope, asked rotation.Questions) rotation.Observation {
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
		count := func(ctx context.Context) Lag { return reader.Lacking(ctx, scope, next) }
		// Most Secrets have no reader of most kinds, and nothing is remembered of that.
		if lag := count(kube.Untracked(ctx)); lag.Concerned {
			q := question{secret: scope.Origins[0], reader: i, next: pki.Fingerprint(next)}
			all = append(all, s.ask(ctx, q, count, func(a *answer) { a.store(lag, s.now()) }))
		}
	}
	return all
}

func (s *Surveyor) peers(ctx context.Context, old, next *x509.Certificate) rotation.Progress {
	return s.shared(ctx, question{old: pki.Fingerprint(old), next: pki.Fingerprint(next)}, func(ctx context.Context) Lag {
		holding, all := s.secrets.peers(ctx, old, next)
		for _, reader := range s.readers {
			all.add(reader.Lacking(ctx, Scope{Origins: holding, InCACrt: true, Serverless: true}, next))
		}
		return all
	})
}

func (s *Surveyor) users(ctx context.Context, old *x509.Certificate) rotation.Progress {
	return s.shared(ctx, question{old: pki.Fingerprint(old)}, func(ctx context.Context) Lag {
		all := s.secrets.using(ctx, old)
		for _, reader := range s.readers {
			all.add(reader.Using(ctx, old))
		}
		return all
	})
}

// shared answers a question that every Secret under a root may be asking at once.
func (s *Surveyor) shared(ctx context.Context, q question, count counter) rotation.Progress {
	return s.ask(ctx, q, count, func(a *answer) {
		if !s.now().Before(a.reusableUntil) {
			a.recount(ctx, s.now)
		}
	})
}

// ask has update bring a question's answer up to date, and makes the pass an asker if there are
// stragglers. The pass's own end causes a recount, so a change since the count is not missed.
func (s *Surveyor) ask(ctx context.Context, q question, count counter, update func(*answer)) rotation.Progress {
	a := s.answerTo(q)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count, a.asked = count, s.now()
	update(a)
	if len(a.progress.Stragglers) > 0 {
		a.askers.Await(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open[q] = a
	}
	return a.progress
}

func (s *Surveyor) answerTo(q question) *answer {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	a := cmp.Or(s.answers[q].answer, new(answer))
	s.answers[q] = remembered{a, now}
	if now.Sub(s.swept) > forgetAfter {
		maps.DeleteFunc(s.answers, func(_ question, r remembered) bool { return now.Sub(r.asked) > forgetAfter && r.askers.Waiters() == 0 })
		s.swept = now
	}
	return a
}
