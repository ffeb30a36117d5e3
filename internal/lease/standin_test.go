package lease

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var errWebhook = apierrors.NewInternalError(errors.New("failed calling webhook"))

func newStandIn(s *server) *standIn {
	return &standIn{Options: options, leases: s, identity: "once", tenure: newTenure(options)}
}

func wantLeader(t *testing.T, err error, want LeaderError) {
	t.Helper()
	want.Lease = "certlet/certlet"
	if got, ok := errors.AsType[*LeaderError](err); !ok || *got != want {
		t.Errorf("got %v, want %v", err, &want)
	}
}

func TestStandInRefusesALiveLeaderWhateverItsClock(t *testing.T) {
	for _, skew := range []time.Duration{0, -time.Hour, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			s := new(server)
			s.heldBy("leader", skew)
			time.AfterFunc(14*time.Second, func() { s.heldBy("leader", skew) })
			err := newStandIn(s).run(t.Context(), func(context.Context) error { return errors.New("it ran") })
			wantLeader(t, err, LeaderError{Holder: "leader"})
		})
	}
}

func TestStandInRescues(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(*server)
		wait    time.Duration
		// during and after are the Lease's holders.
		during, after string
	}{
		"no Lease":                        {func(*server) {}, 0, "once", ""},
		"a Lease that was given up":       {func(s *server) { s.heldBy("", 0) }, 0, "once", ""},
		"a dead holder":                   {func(s *server) { s.heldBy("dead", 0) }, 16 * time.Second, "once", ""},
		"a dead holder with a fast clock": {func(s *server) { s.heldBy("dead", time.Hour) }, 16 * time.Second, "once", ""},
		"a holder that is stopping": {func(s *server) {
			s.heldBy("stopping", 0)
			time.AfterFunc(2500*time.Millisecond, func() { s.heldBy("", 0) })
		}, 3 * time.Second, "once", ""},
		"no namespace": {func(s *server) { s.refusal = apierrors.NewNotFound(resource, "certlet") }, 0, "", ""},
		"a Lease that cannot be written": {func(s *server) {
			s.heldBy("dead", 0)
			s.refusal = errWebhook
		}, 16 * time.Second, "dead", "dead"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, began, result := new(server), time.Now(), errors.New("the work's own result")
				test.prepare(s)
				once := newStandIn(s)
				err := once.run(t.Context(), func(context.Context) error {
					if waited := time.Since(began); waited != test.wait {
						t.Errorf("it waited %s, want %s", waited, test.wait)
					}
					time.Sleep(time.Minute)
					if !writesAtOnce(once.awaitTurn) || s.holder() != test.during {
						t.Errorf("a minute in, it cannot write, or the holder is %q and not %q", s.holder(), test.during)
					}
					return result
				})
				if !errors.Is(err, result) || s.holder() != test.after || writesAtOnce(once.awaitTurn) {
					t.Errorf("it returned %v and left the Lease to %q, or can still write", err, s.holder())
				}
			})
		})
	}
}

func TestStandInTakesTheLeaseOnceItCanBeWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{refusal: errWebhook}
		err := newStandIn(s).run(t.Context(), func(context.Context) error {
			s.change(func() { s.refusal = nil })
			if time.Sleep(2 * options.RetryPeriod); s.holder() != "once" {
				return errors.New("it has not taken the Lease")
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestStandInWithoutTheLeaseGivesWayBeforeItsNextWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{refusal: errWebhook}
		once := newStandIn(s)
		err := once.run(t.Context(), func(ctx context.Context) error {
			s.heldBy("leader", 0)
			if writesAtOnce(once.awaitTurn) || ctx.Err() == nil {
				t.Error("it goes on beside a leader")
			}
			return nil
		})
		wantLeader(t, err, LeaderError{Holder: "leader", Interrupted: true})
	})
}

func TestStandInThatLostTheLeaseStopsAndLeavesItAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(server)
		err := newStandIn(s).run(t.Context(), func(ctx context.Context) error {
			s.heldBy("leader", 0)
			<-ctx.Done()
			return ctx.Err()
		})
		wantLeader(t, err, LeaderError{Holder: "leader", Interrupted: true})
		if s.holder() != "leader" {
			t.Error("it gave up the leader's Lease")
		}
	})
}
