package mode

import (
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestFollowLease(t *testing.T) {
	type sighting struct {
		at      instant
		holder  string
		renewed instant
		wantEnd instant
	}
	tests := map[string][]sighting{
		"the first sighting goes by the Lease":  {{100, "a", 70, 130}},
		"an old Lease is not revived by a list": {{500, "a", 70, 130}, {900, "a", 70, 130}},
		"a holder whose clock is behind":        {{500, "a", 100, 160}, {515, "a", 115, 575}, {520, "a", 115, 575}},
		"a holder whose clock is ahead":         {{100, "a", 9000, 160}, {150, "a", 9000, 160}},
		"a released Lease":                      {{100, "a", 100, 160}, {110, "", 110, 0}},
		"a Lease restored from a backup":        {{500, "a", 500, 560}, {510, "a", 70, 130}},
		"a Lease that was never renewed":        {{100, "a", 0, 0}},
	}
	for name, sightings := range tests {
		t.Run(name, func(t *testing.T) {
			var held term
			for _, seen := range sightings {
				lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &seen.holder, LeaseDurationSeconds: new(int32(60))}}
				if seen.renewed != 0 {
					lease.Spec.RenewTime = &metav1.MicroTime{Time: seen.renewed.time()}
				}
				if held = held.observe(lease, seen.at.time()); !held.end.Equal(seen.wantEnd.time()) {
					t.Fatalf("at %d: the term ends at %v, want %v", seen.at, held.end, seen.wantEnd.time())
				}
			}
		})
	}
}

func TestLongestLeaseCounts(t *testing.T) {
	var seen evidence
	seen.addLease(ControllerLease, instant(60).time())
	seen.addLease(ControllerLease, instant(10).time())
	seen.addLease(InjectorLease, instant(10).time())
	if got := seen.at(instant(30).time()); !got.Controller || got.Injector {
		t.Errorf("got %+v, want only the controller", got)
	}
}
