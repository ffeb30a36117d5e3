package rotation

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/schedule"
)

const testSettle = 3 * time.Minute

var testTiming = Timing{Settle: testSettle, Started: testNow}

func TestWhatEndsTrust(t *testing.T) {
	r := newRoots(t, 2)
	done := Progress{Since: testNow.Add(time.Second)}
	stuck := Progress{Stragglers: []string{"stuck"}, Since: testNow}
	for name, test := range map[string]struct {
		handover Handover
		seen     Observation
		after    time.Duration
		limit    Limit
	}{
		"no reader":                 {Handover{}, Observation{}, 0, ByOverlap},
		"a target":                  {Handover{}, Observation{Readers: []Progress{done}}, time.Second + Load, ByLoadTime},
		"a slower reader too":       {Handover{}, Observation{Readers: []Progress{done, {Since: testNow, LoadTime: time.Minute}}}, time.Minute, ByLoadTime},
		"a stuck target":            {Handover{}, Observation{Readers: []Progress{stuck}}, testSettle + Load, ByDeadline},
		"peers":                     {Handover{Shared: true, Settle: testSettle}, Observation{Peers: done}, time.Second + testSettle, ByLoadTime},
		"a stuck peer":              {Handover{Shared: true, Settle: testSettle}, Observation{Peers: stuck}, 2 * testSettle, ByDeadline},
		"an overlap":                {Handover{Overlap: time.Hour}, Observation{Readers: []Progress{done}}, time.Hour, ByOverlap},
		"an old chain near its end": {Handover{OldChainEnd: testNow.Add(time.Minute)}, Observation{Readers: []Progress{stuck}}, 30 * time.Second, ByOldChain},
	} {
		h, seen := test.handover, test.seen
		h.Old, h.Next, h.Signed, h.PublishedAt, seen.Timing = r[0], r[1], true, testNow, testTiming
		h.OldChainEnd = schedule.Earliest(h.OldChainEnd, testNow.Add(24*time.Hour))
		end := testNow.Add(test.after)

		before := Advance(State{Handover: &h}, seen, end.Add(-time.Millisecond))
		if !before.InTrust() || before.Switched || !before.Waiting.Until.Equal(end) || before.Waiting.Limit != test.limit || before.Wake.After(end) {
			t.Errorf("%s: just before the end it is %+v, waiting as %+v", name, before, before.Waiting)
		}
		at := Advance(State{Handover: &h}, seen, end)
		if !at.Switched || len(at.Ended) != 1 || !at.History.CA(r[1]).Equal(pki.Certificates{r[1], r[0]}) {
			t.Errorf("%s: at the end it is %+v", name, at)
		}
	}
}

func TestTrustIsPublishedOnceAndEndsOnlyWithACertificateInHand(t *testing.T) {
	r := newRoots(t, 2)
	h := &Handover{Old: r[0], Next: r[1], OldChainEnd: r[0].NotAfter}
	seen := Observation{Timing: testTiming, Readers: []Progress{{Since: testNow}}}
	if got := Advance(State{Handover: h}, seen, testNow); !r[1].Equal(got.Published) {
		t.Errorf("the first step is %+v", got)
	}
	h.PublishedAt = testNow
	if got := Advance(State{Handover: h}, seen, testNow); got.Published != nil || !got.InTrust() {
		t.Errorf("the second step is %+v", got)
	}
	if got := Advance(State{Handover: h}, seen, testNow.Add(time.Minute)); got.InTrust() || got.Switched || len(got.Ended) > 0 {
		t.Errorf("with nothing to switch to it is %+v", got)
	}
}

func TestWaitSaysForWhomAndUntilWhen(t *testing.T) {
	wait := Wait{Step: Trust, Stragglers: strings.Split("abcdefg", ""), Until: time.Date(2041, 3, 7, 11, 3, 0, 0, time.UTC), Limit: ByDeadline}
	if got, want := wait.Detail(), "Trust waits for a; b; c; d; e and 2 more until 2041-03-07T11:03:00Z, when it goes on without those that lag"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTrustWaitsForAFleetThatIsStillCatchingUp(t *testing.T) {
	r, now := newRoots(t, 2), testNow.Add(20*time.Minute)
	handover := Handover{Old: r[0], Next: r[1], PublishedAt: testNow, OldChainEnd: r[0].NotAfter, Shared: true, Settle: testSettle}
	for lastProgress, over := range map[time.Time]bool{now: false, testNow: true} {
		seen := Observation{Timing: testTiming, Peers: Progress{Stragglers: []string{"Secret/shop/leaf"}, Since: lastProgress}}
		if got := trustWait(handover, false, seen).Over(now); got != over {
			t.Errorf("with the last progress at %s, Over is %t", lastProgress, got)
		}
	}
}

func usersOf(root *x509.Certificate, users Progress) Observation {
	return Observation{Timing: testTiming, Users: map[string]Progress{pki.Fingerprint(root): users}}
}

// One namespace can make the count fall again and again, by making and deleting
// Certificates. That must not keep a distrusted root alive for all the others.
func TestRetireEndsThoughItsUsersKeepFalling(t *testing.T) {
	old := DatedRoot{Root: newRoots(t, 1)[0], Since: testNow}
	for _, stragglers := range [][]string{nil, {"Secret/tenant/leaf"}} {
		for after, over := range map[time.Duration]bool{30 * time.Minute: false, 2 * time.Hour: true} {
			now := testNow.Add(after)
			if got := retireWait(old, usersOf(old.Root, Progress{Stragglers: stragglers, Since: now})).Over(now); got != over {
				t.Errorf("after %s, with stragglers %q, Over is %t", after, stragglers, got)
			}
		}
	}
}

func TestRetireSettlesFromTheSwitchEvenWithNoUsers(t *testing.T) {
	r, switched := newRoots(t, 2), testNow.Add(time.Hour)
	state := State{History: RootHistory{Requested: DistrustedRoots{}.With(r[0])}, Own: r[0], Handover: &Handover{Old: r[0], Next: r[1], Signed: true, SkipTrust: true}}
	if !state.Questions().Leaving.Contains(r[0]) {
		t.Fatal("nothing asks who uses the root that is about to be left")
	}
	seen := usersOf(r[0], Progress{Since: testNow})
	first := Advance(state, seen, switched)
	if !first.Switched || first.Waiting == nil || first.Waiting.Step != Retire || !first.Wake.Equal(switched.Add(testSettle)) {
		t.Fatalf("at the Switch it is %+v", first)
	}
	last := Advance(State{History: first.History, Own: r[1]}, seen, first.Wake)
	if !last.History.Distrusted.Has(r[0]) || len(last.History.Previous) > 0 || len(last.Ended) != 1 {
		t.Errorf("after the settle it is %+v", last)
	}
}

func TestCAShowsItsSwitchUntilItsLeavesHaveMoved(t *testing.T) {
	old := newRoots(t, 1)[0]
	state := State{History: RootHistory{Previous: []DatedRoot{{Root: old, Since: testNow}}}, CASince: testNow}
	lagging := usersOf(old, Progress{Stragglers: []string{"Secret/shop/leaf"}, Since: testNow})
	if got := Advance(state, lagging, testNow.Add(time.Minute)); got.Waiting == nil || got.Waiting.Step != Switch {
		t.Errorf("while a leaf lags it is %+v", got)
	}
	if got := Advance(state, lagging, testNow.Add(time.Hour)); got.Waiting != nil || got.OverdueSwitch == nil {
		t.Errorf("past the deadline it is %+v", got)
	}
	if got := Advance(state, usersOf(old, Progress{Since: testNow}), testNow.Add(time.Minute)); got.Waiting != nil || got.OverdueSwitch != nil {
		t.Errorf("once the leaves have moved it is %+v", got)
	}
}

func TestRetireWaitsForSlowUsersAndUncountedOnes(t *testing.T) {
	old := DatedRoot{Root: newRoots(t, 1)[0], Since: testNow}
	if got := retireWait(old, usersOf(old.Root, Progress{Since: testNow, LoadTime: time.Hour})); !got.Until.Equal(testNow.Add(time.Hour)) {
		t.Errorf("for users that take an hour it is %+v", got)
	}
	if got := retireWait(old, Observation{Timing: testTiming}); got.Limit != ByDeadline {
		t.Errorf("with no count of the users it is %+v", got)
	}
}

func TestSwitchWithNobodyToWaitForIsReportedOnlyForACA(t *testing.T) {
	r := newRoots(t, 2)
	for caSince, want := range map[time.Time]int{{}: 0, testNow: 1} {
		state := State{CASince: caSince, Handover: &Handover{Old: r[0], Next: r[1], Signed: true, Shared: true, OldChainEnd: r[0].NotAfter}}
		if got := Advance(state, usersOf(r[0], Progress{}), testNow); !got.Switched || len(got.Ended) != want {
			t.Errorf("with CASince %s it is %+v", caSince, got)
		}
	}
}
