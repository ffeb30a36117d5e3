package kube

import (
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"

	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
)

// Events records Events. A message is never a format string.
type Events struct{ record.EventRecorder }

// Normal records progress.
func (e Events) Normal(obj runtime.Object, reason, message string) {
	e.Event(obj, corev1.EventTypeNormal, reason, message)
}

// Warn records a Problem.
func (e Events) Warn(obj runtime.Object, fault *problem.Problem) {
	e.Event(obj, corev1.EventTypeWarning, fault.Reason, fault.Message)
}

const (
	// warningGrace lets objects that are applied together arrive in any order.
	warningGrace = 3 * time.Second
	// warningRepeat is less than the hour for which Events are kept.
	warningRepeat = 45 * time.Minute
)

// Warnings reports the lasting problems of objects that have no status to show
// them in: each once, and again before its Event expires. The zero value is
// ready to use.
type Warnings[K comparable] struct {
	mu  sync.Mutex
	due map[K]map[problem.Problem]time.Time
}

// Report takes all of key's present problems, and returns when to call again.
// With none it forgets the key, and obj may be nil.
func (w *Warnings[K]) Report(events Events, key K, obj runtime.Object, problems []*problem.Problem, now time.Time) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(problems) == 0 {
		delete(w.due, key)
		return time.Time{}
	}
	var next time.Time
	due := map[problem.Problem]time.Time{}
	for _, fault := range problems {
		if _, repeated := due[*fault]; repeated {
			continue
		}
		at, known := w.due[key][*fault]
		if !known {
			at = now.Add(warningGrace)
		} else if !now.Before(at) {
			events.Warn(obj, fault)
			at = now.Add(warningRepeat)
		}
		due[*fault], next = at, schedule.Earliest(next, at)
	}
	if w.due == nil {
		w.due = map[K]map[problem.Problem]time.Time{}
	}
	w.due[key] = due
	return next
}

// wordingLife is how long the first wording of a repeated failure stands.
const wordingLife = time.Minute

// Wordings keeps the message of a repeated failure steady. Errors often differ
// in a port or a request ID. Each new message would be a status write, which
// brings on the next try ahead of its backoff, and none would last long enough
// for Warnings to report it. The zero value is ready to use.
type Wordings[K comparable] struct {
	mu    sync.Mutex
	known map[K]wording
}

type wording struct {
	fault *problem.Problem
	until time.Time
}

// Steady returns problem, or the one that key had a short while ago.
func (w *Wordings[K]) Steady(key K, fault *problem.Problem, now time.Time) *problem.Problem {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.known, func(_ K, known wording) bool { return !now.Before(known.until) })
	if known, ok := w.known[key]; ok {
		return known.fault
	}
	if w.known == nil {
		w.known = map[K]wording{}
	}
	w.known[key] = wording{fault, now.Add(wordingLife)}
	return fault
}
