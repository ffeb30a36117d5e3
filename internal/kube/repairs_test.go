package kube_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

const freeRepairs = 8

// fighter is a rig whose every repair is undone at once, for as long as fighting is set.
type fighter struct {
	*rig
	fighting bool
	repairs  []time.Duration
}

func newFighter(t *testing.T) *fighter {
	f := &fighter{fighting: true}
	contested := func() *problem.Problem { return problem.New("Contested", "Another writer keeps at it") }
	f.rig = newRig(t, func(_ context.Context, p pass) error {
		if f.fighting && p.service != nil && p.MayRepair("object", p.service, contested) {
			f.repairs = append(f.repairs, p.Now.Sub(f.began))
			p.Enqueue(p.Key)
		}
		return nil
	})
	return f
}

func TestEightRepairsAreMadeAtOnceAndTheRestPaced(t *testing.T) {
	f := newFighter(t)
	f.Run(10 * time.Second)
	if want := append(make([]time.Duration, freeRepairs), 3*time.Second, 6*time.Second, 9*time.Second); !slices.Equal(f.repairs, want) {
		t.Errorf("the repairs came at %v, want %v", f.repairs, want)
	}
	f.wantEvents(0)
	f.Run(5 * time.Minute)
	f.wantEvents(0, 5*time.Minute)
}

func TestRepairsAreFreeAgainAfterAPause(t *testing.T) {
	f := newFighter(t)
	f.Run(0)
	f.fighting = false
	f.Run(freeRepairs * kube.RepairInterval)
	f.fighting = true
	f.passNow()
	if len(f.repairs) != 2*freeRepairs {
		t.Errorf("the repairs came at %v, want two runs of %d", f.repairs, freeRepairs)
	}
}

func TestFightOutlastsTheDeletionOfItsKeysObject(t *testing.T) {
	f := newFighter(t)
	f.Run(0)
	f.Delete(service(subject))
	f.Run(0)
	f.Create(service(subject))
	f.Run(0)
	if len(f.repairs) != freeRepairs {
		t.Errorf("%d repairs at once, want %d", len(f.repairs), freeRepairs)
	}
}

func TestRepairsAreCountedForEachKeyAndObject(t *testing.T) {
	free := map[string]int{}
	r := newRig(t, func(_ context.Context, p pass) error {
		for _, object := range []string{"a", "b"} {
			for range 2 * freeRepairs {
				if p.RepairDelay(object) == 0 {
					free[p.Key.Name+"/"+object]++
				}
			}
		}
		return nil
	})
	r.Create(service("other"))
	r.Run(0)
	for _, fight := range []string{"subject/a", "subject/b", "other/a", "other/b"} {
		if free[fight] != freeRepairs {
			t.Errorf("%s had %d repairs at once, want %d", fight, free[fight], freeRepairs)
		}
	}
	r.wantEvents() // RepairDelay leaves the telling to its caller
}

func TestRetriesOfARefusedWriteAreNoFight(t *testing.T) {
	var tries int
	r := newRig(t, func(ctx context.Context, p pass) error {
		if !p.MayRepair("object", p.service, func() *problem.Problem { return problem.New("Contested", "Another writer keeps at it") }) {
			t.Error("a retry has to wait")
			return nil
		}
		if tries++; tries > 2*freeRepairs {
			return nil
		}
		p.Enqueue(p.Key)
		absent := p.service.DeepCopy()
		absent.Name = "absent"
		return p.cluster.Delete(ctx, absent)
	})
	if r.Run(time.Second); tries <= 2*freeRepairs {
		t.Errorf("it was tried %d times", tries)
	}
}
