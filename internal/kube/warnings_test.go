package kube_test

import (
	"context"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

const grace, repeat = 3 * time.Second, 45 * time.Minute

var broken = problem.New("Broken", "It is broken")

func TestLastingProblemIsWarnedOfAfterTheGraceAndAgainBeforeTheEventExpires(t *testing.T) {
	r := newRig(t, func(_ context.Context, p pass) error {
		p.Warn(p.service, broken, nil, broken)
		return nil
	})
	for range 10 {
		r.passNow()
		r.Run(time.Second)
	}
	r.wantEvents(grace)
	if e := r.Events[0]; e.Object.Name != subject || e.Type != corev1.EventTypeWarning || e.Reason != broken.Reason || e.Message != broken.Message {
		t.Errorf("the Event is %+v", e)
	}
	r.Run(2 * repeat)
	r.wantEvents(grace, grace+repeat, grace+2*repeat)
}

func TestProblemThatEndsIsForgotten(t *testing.T) {
	fault := broken
	r := newRig(t, func(_ context.Context, p pass) error {
		p.Warn(p.service, fault)
		return nil
	})
	r.Run(grace - time.Second)
	fault = nil
	r.Run(time.Minute - grace + time.Second)
	r.wantEvents()

	fault = broken
	r.passNow()
	r.Run(time.Minute)
	r.wantEvents(time.Minute + grace)
}

func TestNewMessageInAPassThatSucceedsIsANewProblem(t *testing.T) {
	fault := broken
	r := newRig(t, func(_ context.Context, p pass) error {
		p.Warn(p.service, fault)
		return nil
	})
	r.Run(10 * time.Second)
	fault = problem.New(broken.Reason, "It is broken in another way")
	r.passNow()
	r.Run(10 * time.Second)
	r.wantEvents(grace, 10*time.Second+grace)
}

func TestPassThatIsCutShortDoesNotEndAProblem(t *testing.T) {
	conflict := apierrors.NewConflict(corev1.Resource("services"), subject, errFailed)
	for _, cut := range []error{errFailed, kube.ErrDeferred, conflict} {
		t.Run(cut.Error(), func(t *testing.T) {
			var err error
			r := newRig(t, func(_ context.Context, p pass) error {
				if err == nil {
					p.Warn(p.service, broken)
				}
				return err
			})
			r.Run(time.Minute)
			err = cut
			r.passNow()
			err = nil
			r.passNow()
			r.Run(time.Minute)
			r.wantEvents(grace)
		})
	}
}

func TestPassThatLosesARaceWarnsOfNothing(t *testing.T) {
	r := newRig(t, func(_ context.Context, p pass) error {
		p.Warn(p.service, broken)
		return apierrors.NewConflict(corev1.Resource("services"), subject, errFailed)
	})
	r.Run(time.Minute)
	r.wantEvents()
}

func TestFailureWhoseMessageVariesIsWarnedOfOnce(t *testing.T) {
	port := 0
	r := newRig(t, func(_ context.Context, p pass) error {
		port++
		p.Warn(p.service, problem.New("Refused", "from port %d", port), problem.New("Refused", "also from port %d", port))
		return errFailed
	})
	r.Run(59 * time.Second)
	var got []string
	for _, event := range r.Events {
		got = append(got, event.Message)
	}
	if want := []string{"from port 1", "also from port 1"}; !slices.Equal(got, want) {
		t.Errorf("after %d passes the Warnings are %q, want %q", port, got, want)
	}
}

func TestStableMessage(t *testing.T) {
	var fault *problem.Problem
	var got string
	r := newRig(t, func(_ context.Context, p pass) error {
		if got = ""; fault != nil {
			got = p.StableMessage(fault).Message
		}
		return nil
	})
	for _, step := range []struct {
		why                        string
		after                      time.Duration
		key, reason, message, want string
	}{
		{"the first message", 0, subject, "Refused", "a", "a"},
		{"it stands for a minute", 59 * time.Second, subject, "Refused", "b", "a"},
		{"another key has its own", 0, "other", "Refused", "c", "c"},
		{"the minute is over", time.Second, subject, "Refused", "d", "d"},
		{"another reason has its own", 0, subject, "TimedOut", "e", "e"},
		{"a pass with no failure", 0, subject, "", "", ""},
		{"that pass ended the failure", 0, subject, "TimedOut", "f", "f"},
	} {
		if fault = nil; step.reason != "" {
			fault = &problem.Problem{Reason: step.reason, Message: step.message}
		}
		r.Jump(step.after)
		r.queue.Add(kube.NewKey(namespace, step.key))
		r.Run(0)
		if got != step.want {
			t.Errorf("%s: got %q, want %q", step.why, got, step.want)
		}
	}
}
