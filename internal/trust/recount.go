package trust

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/kube"
)

// quietRecount is the time between two counts while a step waits and nothing happens. It is
// for stragglers that end with no event, such as a pod whose certificate expires. It also keeps
// `run --once` going.
const quietRecount = 5 * time.Second

// recountKey is the only key of the Surveyor's controller.
var recountKey = kube.NewKey("", "waits")

// recountMemory is what one recount leaves for the next.
type recountMemory struct{ restingUntil time.Time }

// Loop returns the controller that wakes waiting rotations. A Reader's answers change in the
// passes of its own controller, so after any pass, or any change of a leaf Secret, this one asks
// the open questions again, and queues the askers of those whose answer has changed.
func (s *Surveyor) Loop() kube.Loop {
	c := s.secrets.cluster
	return kube.Controller[recountMemory]{
		Name: "survey",
		Feeds: []kube.Feed{
			kube.AfterOtherPasses(c, s.queueRecount),
			kube.Watch(c, &corev1.Secret{}, func(_ *corev1.Secret, q kube.Queue) { s.queueRecount(q) }),
		},
		Reconcile: s.recount,
	}.Loop(c)
}

func (s *Surveyor) queueRecount(q kube.Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) > 0 && !s.recountQueued {
		s.recountQueued = true
		q.AddAt(kube.Normal, recountKey)
	}
}

func (s *Surveyor) recount(ctx context.Context, pass *kube.Pass[recountMemory]) error {
	m := pass.Recall("")
	if pass.Now.Before(m.restingUntil) {
		pass.WakeAt(m.restingUntil)
		return nil
	}
	for _, a := range s.takeOpen() {
		a.mu.Lock()
		a.recount(ctx, a.count, s.now)
		pass.WakeAt(a.wakeAskers(s.now()))
		if a.holdsUp && len(a.progress.Stragglers) > 0 {
			pass.WakeAt(pass.Now.Add(quietRecount))
		}
		a.mu.Unlock()
	}
	m.restingUntil = s.now().Add(restAfter(s.now().Sub(pass.Now)))
	return nil
}

// takeOpen closes the questions that no key waits for any longer, and returns the others' answers.
func (s *Surveyor) takeOpen() []openAnswer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recountQueued = false
	maps.DeleteFunc(s.open, func(_ question, a openAnswer) bool { return a.askers.Waiters() == 0 })
	return slices.Collect(maps.Values(s.open))
}
