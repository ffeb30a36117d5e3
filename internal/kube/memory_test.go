package kube_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

// recaller is a rig whose passes recall their memory, unless instead is set.
type recaller struct {
	*rig
	last    *memory
	instead func(pass) error
}

// newRecaller has made one pass.
func newRecaller(t *testing.T) *recaller {
	r := new(recaller)
	r.rig = newRig(t, func(_ context.Context, p pass) error {
		if r.instead != nil {
			return r.instead(p)
		}
		r.last = p.Recall(p.service.UID)
		r.last.passes++
		return nil
	})
	r.Run(0)
	return r
}

// wantMemory checks how many passes the last memory has seen, and which were released.
func (r *recaller) wantMemory(passes int, released ...*memory) {
	r.t.Helper()
	if r.last.passes != passes || !slices.Equal(r.released, released) {
		r.t.Errorf("the memory has seen %d passes and %d were released, want %d and %d", r.last.passes, len(r.released), passes, len(released))
	}
}

func TestMemoryIsKeptForEachKey(t *testing.T) {
	r := newRecaller(t)
	r.Create(service("other"))
	r.Run(0)
	r.wantMemory(1)
	r.passNow()
	r.wantMemory(2)
}

func TestMemoryIsNewForAnObjectWithAnotherUID(t *testing.T) {
	r := newRecaller(t)
	first := r.last
	r.Delete(service(subject))
	r.Create(service(subject))
	r.wantPasses(1, "the object was replaced")
	r.wantMemory(1, first)
}

func TestMemoryIsReleasedUnlessAPassRenewsIt(t *testing.T) {
	for name, instead := range map[string]func(pass) error{
		"not recalled": func(pass) error { return nil },
		"forgotten":    func(p pass) error { p.Recall(p.service.UID); p.Forget(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecaller(t)
			first := r.last
			r.instead = instead
			r.passNow()
			r.wantMemory(1, first)
			r.instead = nil
			r.passNow()
			r.wantMemory(1, first)
		})
	}
}

func TestMemoryOutlastsAPassThatIsCutShort(t *testing.T) {
	for _, test := range []struct{ returned, reported error }{{errFailed, errFailed}, {kube.ErrDeferred, nil}} {
		t.Run(test.returned.Error(), func(t *testing.T) {
			r := newRecaller(t)
			r.instead = func(pass) error { return test.returned }
			r.passNow()
			if err := r.lastErr(); err != test.reported { //nolint:errorlint // it is passed on as it is
				t.Errorf("the loop reports %v, want %v", err, test.reported)
			}
			r.instead = nil
			r.passNow()
			r.wantMemory(2)
		})
	}
}

func TestNothingIsLeftOfADeletedObject(t *testing.T) {
	r := newRig(t, func(ctx context.Context, p pass) error {
		if p.service == nil {
			return nil
		}
		p.Recall(p.service.UID)
		p.Warn(p.service, p.StableMessage(problem.New("Broken", "It is broken")))
		p.WakeAt(p.Now.Add(time.Hour))
		if err := p.get(ctx, configMap("read")); err != nil {
			return err
		}
		return p.cluster.Status().Update(ctx, p.service)
	})
	if !r.remembers() {
		t.Fatal("the loop holds nothing for a live object")
	}
	r.Delete(service(subject))
	if r.remembers() || len(r.released) != 1 {
		t.Errorf("the loop still holds something, or released %d memories", len(r.released))
	}
	r.Create(configMap("read"))
	r.Jump(2 * time.Hour)
	r.wantPasses(0, "its timer ran out, and what it read changed")
}
