package lease

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// leader has just taken the Lease.
type leader struct {
	*Lock
	server  *server
	deposed bool
}

var renewal = resourcelock.LeaderElectionRecord{HolderIdentity: "leader"}

func newLeader(t *testing.T) *leader {
	l := &leader{server: new(server)}
	l.Lock = newLock(l.server, renewal.HolderIdentity, options, func() { l.deposed = true })
	if err := l.Create(t.Context(), renewal); err != nil {
		t.Fatal(err)
	}
	return l
}

func TestSafeAge(t *testing.T) {
	const s = time.Second
	for _, test := range []struct{ duration, renewDeadline, want time.Duration }{
		{15 * s, 10 * s, 10 * s},
		{15 * s, 14900 * time.Millisecond, 14 * s},
		{3900 * time.Millisecond, 3 * s, 2 * s},
		{s, 900 * time.Millisecond, s / 2},
	} {
		if got := (Options{Duration: test.duration, RenewDeadline: test.renewDeadline}).safeAge(); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestEitherClockPutsTheLeaseInDoubt(t *testing.T) {
	for name, test := range map[string]struct {
		wall, monotonic time.Duration
		want            standing
	}{
		"just renewed":                     {9 * time.Second, 9 * time.Second, held},
		"a paused process":                 {10 * time.Second, 10 * time.Second, inDoubt},
		"a suspended machine":              {time.Hour, time.Second, inDoubt},
		"a pause, and the clock set back":  {-time.Hour, time.Minute, inDoubt},
		"no pause, and the clock set back": {-time.Hour, time.Second, held},
	} {
		tenure, now := newTenure(options), readClocks()
		tenure.now = func() instant { return now }
		_ = tenure.renew(func() error { return nil }) // it returns the write's error
		now = instant{now.wall.Add(test.wall), now.monotonic + test.monotonic}
		if got := tenure.standing(); got != test.want {
			t.Errorf("%s: the standing is %d, want %d", name, got, test.want)
		}
	}
	if wall := readClocks().wall; wall != wall.Round(0) {
		t.Error("the wall clock's reading has a monotonic one, which would hide a suspension")
	}
}

func TestStandbyIsNotFenced(t *testing.T) {
	s := new(server)
	s.heldBy("leader", 0)
	standby := newLock(s, "standby", options, func() { t.Error("a standby was deposed") })
	if _, _, err := standby.Get(t.Context()); err != nil || !passes(standby.awaitTurn, http.MethodPatch, time.Minute) {
		t.Errorf("a standby cannot apply CRDs (%v)", err)
	}
}

func TestWritesWaitForALateRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeader(t)
		if !writesAtOnce(l.awaitTurn) {
			t.Error("a new leader cannot write")
		}
		time.Sleep(options.RenewDeadline)
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodGet} {
			if got := passes(l.awaitTurn, method, time.Millisecond); got != (method == http.MethodGet) {
				t.Errorf("with the Lease in doubt, a %s passes: %t", method, got)
			}
		}
		time.AfterFunc(time.Second, func() { _ = l.Update(t.Context(), renewal) }) // if it fails, so does the write
		if !passes(l.awaitTurn, http.MethodPatch, 2*time.Second) {
			t.Error("a write that waited did not go on after the renewal")
		}
	})
}

func TestRenewalCountsFromWhenItWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeader(t)
		l.server.lag = time.Minute
		if err := l.Update(t.Context(), renewal); err != nil || writesAtOnce(l.awaitTurn) {
			t.Errorf("the answer to a renewal from before a pause lets writes through (%v)", err)
		}
	})
}

func TestDeposedLeaderNeverWritesAgain(t *testing.T) {
	for name, meanwhile := range map[string]func(*server){
		"a successor leads":             func(s *server) { s.heldBy("successor", 0) },
		"a successor has come and gone": func(s *server) { s.heldBy("", 0) },
		"the Lease is gone":             func(s *server) { s.lease = nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLeader(t)
			time.Sleep(time.Minute)
			meanwhile(l.server)
			version := l.server.version
			// The elector reads the Lease, then takes it or gives it up.
			_, _, _ = l.Get(t.Context())
			_ = l.Create(t.Context(), renewal)
			_ = l.Update(t.Context(), renewal)
			_ = l.Update(t.Context(), resourcelock.LeaderElectionRecord{})
			if !l.deposed || l.server.version != version || passes(l.awaitTurn, http.MethodPatch, time.Hour) {
				t.Errorf("%s: it knows that it is deposed: %t; it wrote the Lease %d times, or something else", name, l.deposed, l.server.version-version)
			}
		})
	}
}

func TestLeaderRecreatesADeletedLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeader(t)
		l.server.lease = nil
		_, _, _ = l.Get(t.Context())
		if err := l.Create(t.Context(), renewal); err != nil || l.deposed || !writesAtOnce(l.awaitTurn) {
			t.Errorf("the leader does not go on (%v)", err)
		}
	})
}

func TestNoWriteFollowsARelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeader(t)
		if err := l.Update(t.Context(), resourcelock.LeaderElectionRecord{}); err != nil || l.server.holder() != "" || writesAtOnce(l.awaitTurn) {
			t.Errorf("the Lease is held by %q (%v), or a write got through", l.server.holder(), err)
		}
	})
}
