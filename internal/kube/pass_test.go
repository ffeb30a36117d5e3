package kube_test

import (
	"context"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/kube"
)

func TestPassIsWokenAtTheEarliestTimeThatItAskedFor(t *testing.T) {
	for name, ending := range map[string]error{"complete": nil, "deferred": kube.ErrDeferred} {
		t.Run(name, func(t *testing.T) {
			first := true
			r := newRig(t, func(_ context.Context, p pass) error {
				if first {
					p.WakeAt(p.Now.Add(time.Hour), time.Time{}, p.Now.Add(time.Minute))
					p.WakeAt(p.Now.Add(2 * time.Minute))
					p.WakeAt(time.Time{})
				}
				first = false
				return ending
			})
			r.Run(24 * time.Hour)
			if len(r.passes) != 2 || r.passes[1].At.Sub(r.began) != time.Minute {
				t.Errorf("the passes are %+v, want a second and last one after a minute", r.passes)
			}
		})
	}
}

func TestPriorities(t *testing.T) {
	var then func(pass)
	r := newRig(t, func(_ context.Context, p pass) error {
		if then != nil {
			then(p)
		}
		then = nil
		return nil
	})
	want := func(priority int, of string) {
		t.Helper()
		r.Run(time.Minute)
		if len(r.passes) == 0 || r.passes[len(r.passes)-1].Priority != priority {
			t.Errorf("for %s the passes are %+v, want the last at priority %d", of, r.passes, priority)
		}
		r.passes = nil
	}
	wake := func(p pass) { p.WakeAt(p.Now.Add(time.Second)) }

	r.Crash()
	want(kube.Background, "an object that was found at the start")
	r.touch(service(subject))
	want(kube.Normal, "a change")

	r.Crash()
	then = wake
	want(kube.Background, "a wake-up with no priority of its own")
	r.Crash()
	then = func(p pass) { wake(p); p.SetPriority(kube.Urgent) }
	want(kube.Urgent, "a wake-up after SetPriority")
	r.Crash()
	then = func(p pass) { p.Enqueue(kube.NewKey(namespace, "other")) }
	want(kube.Normal, "a key that a pass queued")
}
