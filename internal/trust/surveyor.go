package trust

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/rotation"
)

const (
	// forgetAfter is how long an answer that nobody asks for is remembered. A rotation that is under
	// way asks at least every kube.MaxSleep, and the rest is for a backlog.
	forgetAfter = kube.MaxSleep + 5*time.Minute
	// sweepInterval is the least time between two searches for answers to forget.
	sweepInterval = time.Minute
)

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
	open          map[question]openAnswer
	recountQueued bool
}

type remembered struct {
	*answer
	asked time.Time
}

// Only an open answer keeps its counter, which holds on to parsed roots.
type openAnswer struct {
	*answer
	count counter
}

// NewSurveyor must be called before the caches start. settle is --trust-settle, and
// backlogs are those of the controllers that act on Certificates.
func NewSurveyor(c *kube.Cluster, mode kube.Mode, settle time.Duration, backlogs []*kube.Backlog, readers ...Reader) *Surveyor {
	s := &Surveyor{
		now: c.Now, secrets: newLeafSecrets(c, backlogs), readers: readers, settle: settle,
		answers: map[question]remembered{}, open: map[question]openAnswer{},
	}
	mode.OnChange(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.started = time.Time{}
	})
	return s
}

// Advance puts the questions of a rotation to the readers in its scope, and takes it as far as their
// answers allow. If an answer has stragglers, the pass's key is queued again when that answer
// changes, provided that Loop runs.
func (s *Surveyor) Advance(ctx context.Context, scope Scope, state rotation.State, now time.Time) rotation.Result {
	survey := &survey{Surveyor: s}
	result := rotation.Advance(state, survey.observe(ctx, scope, state.Questions()), now)
	for _, a := range survey.asked {
		a.noteWait(result.Waiting, now)
	}
	return result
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

func (s *Surveyor) answerTo(q question) *answer {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	a := cmp.Or(s.answers[q].answer, new(answer))
	s.answers[q] = remembered{a, now}
	if now.Sub(s.swept) > sweepInterval {
		maps.DeleteFunc(s.answers, func(_ question, r remembered) bool { return now.Sub(r.asked) > forgetAfter && r.askers.Waiters() == 0 })
		s.swept = now
	}
	return a
}
