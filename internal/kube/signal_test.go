package kube_test

import (
	"context"
	"testing"

	"github.com/certlet/certlet/internal/kube"
)

func TestSignalQueuesAKeyOnlyWhileItsLastPassAwaitsIt(t *testing.T) {
	var signal kube.Signal
	awaits := true
	r := newRig(t, func(ctx context.Context, _ pass) error {
		signal.Await(kube.Untracked(ctx))
		if awaits {
			signal.Await(ctx)
		}
		return nil
	})
	r.wantPasses(1, "the start")
	for range 2 {
		signal.Raise()
		r.wantPasses(1, "a signal")
	}

	awaits = false
	r.passNow()
	signal.Raise()
	r.wantPasses(0, "a signal that the last pass did not await")
	if signal.Waiters() != 0 || r.remembers() {
		t.Error("something is left of the wait")
	}
}

func TestSignalDuringAPassIsNotLost(t *testing.T) {
	var signal kube.Signal
	raised := false
	r := newRig(t, func(ctx context.Context, _ pass) error {
		if signal.Await(ctx); !raised {
			raised = true
			signal.Raise()
		}
		return nil
	})
	r.wantPasses(2, "the start")
}
