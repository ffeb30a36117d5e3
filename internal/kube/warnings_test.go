package kube_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/test/sim"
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
		return fmt.Errorf("from port %d", port)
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

func TestVaryingMessageIsWarnedOfHoweverFarApartThePassesAre(t *testing.T) {
	for _, ending := range []error{errFailed, nil} {
		port := 0
		r := newRig(t, func(_ context.Context, p pass) error {
			port++
			p.Warn(p.service, problem.New("Refused", "from port %d: %v", port, errFailed))
			return ending
		})
		r.Run(0)
		r.Jump(2 * time.Minute)
		r.Run(0)
		r.wantEvents(2 * time.Minute)
	}
}

func TestFailureThatThePassDoesNotWarnOf(t *testing.T) {
	writeStatus := func(ctx context.Context, p pass) error { return p.cluster.Status().Update(ctx, p.service) }
	const refusedStatus = `WriteFailed: Cannot write the status of Service "subject": `
	for name, test := range map[string]struct {
		reconcile func(context.Context, pass) error
		want      []string
	}{
		"a refused status": {writeStatus, []string{refusedStatus}},
		"a refused deletion": {
			func(ctx context.Context, p pass) error { return p.cluster.Delete(ctx, configMap("refused")) },
			[]string{`WriteFailed: Cannot delete ConfigMap "refused": `},
		},
		"no write, and a text that varies": {
			func(_ context.Context, p pass) error { return fmt.Errorf("at %s: %w", p.Now, errFailed) },
			[]string{"ReconcileFailed: at "},
		},
		"beside another problem": {
			func(ctx context.Context, p pass) error { p.Warn(p.service, broken); return writeStatus(ctx, p) },
			[]string{"Broken: ", refusedStatus},
		},
		"joined to one that it does warn of": {
			func(ctx context.Context, p pass) error {
				err := fmt.Errorf("at %s: %s", p.Now, strings.Repeat("long ", 1000))
				p.Warn(p.service, p.StableMessage(problem.New("Own", "It says %v", err)))
				return errors.Join(err, writeStatus(ctx, p))
			},
			[]string{"Own: ", refusedStatus},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, test.reconcile)
			r.Refuse(service(subject))
			r.Refuse(configMap("refused"))
			r.Run(59 * time.Second)
			if !slices.EqualFunc(r.Events, test.want, func(e sim.Event, want string) bool {
				return e.Object.Name == subject && e.Type == corev1.EventTypeWarning && strings.HasPrefix(e.Reason+": "+e.Message, want)
			}) {
				t.Errorf("the Events are %+v, want %q", r.Events, test.want)
			}
		})
	}
}

func TestMessageThatIsHeldBackShowsInTheEnd(t *testing.T) {
	message, got := "first", ""
	r := newRig(t, func(_ context.Context, p pass) error {
		got = p.StableMessage(problem.New("Refused", "%s", message)).Message + ", " + p.StableMessage(problem.New("Refused", "other")).Message
		return nil
	})
	r.Run(time.Second)
	message = "second"
	r.passNow()
	if got != "first, other" {
		t.Errorf("the messages are %q within the minute", got)
	}
	if r.Run(time.Minute); got != "second, other" {
		t.Errorf("the messages are %q after the minute", got)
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
