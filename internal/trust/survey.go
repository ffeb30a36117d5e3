package trust

import (
	"context"
	"crypto/x509"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// A survey is one pass's round of questions.
type survey struct {
	*Surveyor
	asked []*answer
}

func (s *survey) observe(ctx context.Context, scope Scope, questions rotation.Questions) rotation.Observation {
	seen := rotation.Observation{Timing: s.timing()}
	if questions.Next != nil {
		seen.Readers = s.ownReaders(ctx, scope, questions.Next)
	}
	if questions.PeersUnder != nil {
		seen.Peers = s.peers(ctx, questions.PeersUnder, questions.Next)
	}
	if len(questions.Leaving) > 0 {
		seen.Users = map[string]rotation.Progress{}
	}
	for _, root := range questions.Leaving {
		seen.Users[pki.Fingerprint(root)] = s.users(ctx, root)
	}
	return seen
}

func (s *survey) ownReaders(ctx context.Context, scope Scope, next *x509.Certificate) []rotation.Progress {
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

func (s *survey) peers(ctx context.Context, old, next *x509.Certificate) rotation.Progress {
	return s.shared(ctx, question{old: pki.Fingerprint(old), next: pki.Fingerprint(next)}, func(ctx context.Context) Lag {
		holding, all := s.secrets.peers(ctx, old, next)
		for _, reader := range s.readers {
			all.add(reader.Lacking(ctx, Scope{Origins: holding, InCACrt: true, Serverless: true}, next))
		}
		return all
	})
}

func (s *survey) users(ctx context.Context, old *x509.Certificate) rotation.Progress {
	return s.shared(ctx, question{old: pki.Fingerprint(old)}, func(ctx context.Context) Lag {
		all := s.secrets.using(ctx, old)
		for _, reader := range s.readers {
			all.add(reader.Using(ctx, old))
		}
		return all
	})
}

// shared answers a question that every Secret under a root may be asking at once.
func (s *survey) shared(ctx context.Context, q question, count counter) rotation.Progress {
	return s.ask(ctx, q, count, func(a *answer) {
		if !s.now().Before(a.reusableUntil) {
			a.recount(ctx, count, s.now)
		}
	})
}

// ask has update bring a question's answer up to date, and makes the pass an asker if there are
// stragglers. The pass's own end causes a recount, so a change since the count is not missed.
func (s *survey) ask(ctx context.Context, q question, count counter, update func(*answer)) rotation.Progress {
	a := s.answerTo(q)
	s.asked = append(s.asked, a)
	a.mu.Lock()
	defer a.mu.Unlock()
	update(a)
	if len(a.progress.Stragglers) > 0 {
		a.askers.Await(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open[q] = openAnswer{a, count}
	}
	return a.progress
}
