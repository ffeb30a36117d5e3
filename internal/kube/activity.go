package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// soon is the requeue delay below which a controller still counts as busy. A longer
// delay is a timer for the future, such as a renewal.
const soon = 6 * time.Second

// Activity tells whether the controllers have come to rest, for a run that
// exits when they have. The zero value is ready to use.
type Activity struct {
	mu       sync.Mutex
	running  int
	busyTill time.Time
	failures map[job]error
	passes   map[string]Passes
}

// Passes counts the work of one controller.
type Passes struct{ Total, Failed uint64 }

// job is one key of one controller.
type job struct {
	controller string
	key        Key
}

// Begin marks the start of some work. The result marks its end, and may be
// called more than once.
func (a *Activity) Begin() (done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running++
	return sync.OnceFunc(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.running--
		a.extend(0)
	})
}

func (a *Activity) finished(j job, again time.Duration, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if again < soon {
		a.extend(again)
	}
	a.count(j.controller, err != nil)
	if err == nil {
		delete(a.failures, j)
		return
	}
	if a.failures == nil {
		a.failures = map[job]error{}
	}
	a.failures[j] = fmt.Errorf("%s %v: %w", j.controller, j.key, err)
}

func (a *Activity) count(controller string, failed bool) {
	if a.passes == nil {
		a.passes = map[string]Passes{}
	}
	passes := a.passes[controller]
	passes.Total++
	if failed {
		passes.Failed++
	}
	a.passes[controller] = passes
}

// Passes returns the counts so far, by controller.
func (a *Activity) Passes() map[string]Passes {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.passes)
}

func (a *Activity) extend(d time.Duration) {
	if t := time.Now().Add(d); t.After(a.busyTill) {
		a.busyTill = t
	}
}

// IdleFor reports whether no work has run, or been about to, for d.
func (a *Activity) IdleFor(d time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.running == 0 && time.Since(a.busyTill) >= d
}

// Failures joins the errors of all keys whose last pass failed.
func (a *Activity) Failures() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	var all []error
	for _, err := range a.failures {
		all = append(all, err)
	}
	slices.SortFunc(all, func(x, y error) int { return strings.Compare(x.Error(), y.Error()) })
	return errors.Join(all...)
}
