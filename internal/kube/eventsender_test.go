package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/certlet/certlet/internal/problem"
)

// eventServer is an API server for Events, and an eventSender that writes to it. A write
// takes quick, or hangs and fails in the namespace "sick".
type eventServer struct {
	corev1client.EventInterface
	sender   *eventSender
	record   Events
	activity Activity

	mu       sync.Mutex
	failure  error
	attempts int
	stored   []*corev1.Event
}

func inSenderTest(t *testing.T, test func(*testing.T, *eventServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := new(eventServer)
		s.sender = newEventSender(newEventWriter(s), &s.activity, logr.Discard())
		s.record = Events{s.sender}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { _ = s.sender.Start(ctx) })
		defer running.Wait()
		defer stop()
		test(t, s)
	})
}

func (s *eventServer) Events(string) corev1client.EventInterface { return s }

func (s *eventServer) Create(_ context.Context, event *corev1.Event, _ metav1.CreateOptions) (*corev1.Event, error) {
	if event.Namespace == "sick" {
		time.Sleep(hang)
		return nil, apierrors.NewInternalError(errors.New("the webhook timed out"))
	}
	time.Sleep(quick)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attempts++; s.failure == nil {
		s.stored = append(s.stored, event.DeepCopy())
	}
	return event, s.failure
}

func (s *eventServer) Patch(_ context.Context, name string, _ types.PatchType, _ []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.stored, func(event *corev1.Event) bool { return event.Name == name })
	if i < 0 {
		return nil, apierrors.NewNotFound(corev1.Resource("events"), name)
	}
	s.stored[i].Count++
	return s.stored[i], nil
}

// after lets d pass, and returns the stored Events of one type.
func (s *eventServer) after(d time.Duration, eventType string) []*corev1.Event {
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.stored), func(event *corev1.Event) bool { return event.Type != eventType })
}

func (s *eventServer) fail(err error) (attempts int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
	return s.attempts
}

func numbered(namespace string, i int) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("service-", i)}}
}

var faulty = problem.New("Faulty", "It is faulty")

func TestWarningOvertakesAFloodOfEvents(t *testing.T) {
	inSenderTest(t, func(t *testing.T, s *eventServer) {
		for i := range 2 * maxUnsent {
			s.record.Normal(numbered("busy", i), "Issuing", "Issued")
			s.record.Normal(numbered("sick", i), "Issuing", "Issued")
			s.record.Warn(numbered("sick", i), faulty)
		}
		if held := len(s.sender.unsent); held > 2*maxUnsent {
			t.Errorf("%d Events are held", held)
		}
		s.record.Warn(numbered("busy", 0), faulty)
		s.record.Warn(numbered("", 0), faulty)
		var got []string
		for _, event := range s.after(2*quick, corev1.EventTypeWarning) {
			got = append(got, event.Namespace)
		}
		if slices.Sort(got); !slices.Equal(got, []string{"busy", "default"}) {
			t.Errorf("there are Warnings in %q", got)
		}
	})
}

func TestWarningOutlastsAFailureOfTheAPIServer(t *testing.T) {
	for _, failure := range []error{
		errors.New("connection refused"), apierrors.NewInternalError(errors.New("etcd")), apierrors.NewTooManyRequests("busy", 1),
		apierrors.NewForbidden(corev1.Resource("events"), "", errors.New("exceeded quota")),
	} {
		inSenderTest(t, func(t *testing.T, s *eventServer) {
			const warnings, outage = 500, 10 * time.Minute
			s.fail(failure)
			for i := range warnings {
				s.record.Warn(numbered("a", i), faulty)
			}
			time.Sleep(outage)
			if attempts := s.fail(nil); attempts > int(outage/time.Second) {
				t.Errorf("%v: %d attempts in %s", failure, attempts, outage)
			}
			got := s.after(time.Minute, corev1.EventTypeWarning)
			if len(got) != warnings || slices.ContainsFunc(got, func(event *corev1.Event) bool { return event.Count != 1 }) {
				t.Errorf("%v: %d Warnings, want each of %d once", failure, len(got), warnings)
			}
		})
	}
}

func TestEventThatCannotBeSentIsGivenUp(t *testing.T) {
	for failure, after := range map[error]time.Duration{
		apierrors.NewNotFound(corev1.Resource("namespaces"), "a"): time.Second,
		errors.New("connection refused"):                          warningPatience + time.Minute,
	} {
		inSenderTest(t, func(t *testing.T, s *eventServer) {
			s.fail(failure)
			s.record.Warn(numbered("a", 0), faulty)
			s.after(after, "")
			if held := len(s.sender.unsent) + len(s.sender.counts); held > 0 {
				t.Errorf("%v: it is still held after %s", failure, after)
			}
		})
	}
}

func TestRepeatsAreCountedAndHoldNoOtherWarningBack(t *testing.T) {
	inSenderTest(t, func(t *testing.T, s *eventServer) {
		for range 100 {
			s.record.Warn(numbered("a", 0), faulty)
			time.Sleep(time.Second)
		}
		s.record.Warn(numbered("a", 0), problem.New(faulty.Reason, "It is faulty in another way"))
		if got := s.after(time.Second, corev1.EventTypeWarning); len(got) != 2 || got[0].Count != 25 {
			t.Errorf("the Warnings are %v, want the first with a count of 25, and the other", got)
		}
	})
}

func TestUnsentEventsAreActivityUnlessTheyAreStuck(t *testing.T) {
	inSenderTest(t, func(t *testing.T, s *eventServer) {
		s.fail(errors.New("connection refused"))
		s.record.Warn(numbered("a", 0), faulty)
		if time.Sleep(sendPatience / 2); s.activity.IdleFor(0) {
			t.Error("it is idle with a Warning unsent")
		}
		s.fail(nil)
		if sent := s.after(sendPatience/2-time.Second, corev1.EventTypeWarning); len(sent) != 1 || !s.activity.IdleFor(0) {
			t.Errorf("%d Warnings were sent, want one, and then rest", len(sent))
		}
		s.record.Warn(numbered("sick", 0), faulty)
		if time.Sleep(sendPatience + time.Second); !s.activity.IdleFor(0) {
			t.Error("it waits for an Event that is stuck")
		}
	})
}

func TestLastingWarningWaitsForRoom(t *testing.T) {
	inSenderTest(t, func(t *testing.T, s *eventServer) {
		const filling = maxUnsent / 2
		for i := range filling {
			s.record.Warn(numbered("a", i), faulty)
		}
		l := Controller[NoMemory]{Reconcile: func(_ context.Context, p *Pass[NoMemory]) error {
			p.Warn(numbered("a", filling), faulty)
			return nil
		}}.Loop(&Cluster{Events: s.record, Now: time.Now})
		s.fail(errors.New("connection refused"))
		for range 2 {
			result, _ := l.Run(t.Context(), Key{})
			time.Sleep(min(time.Until(result.Wake), time.Minute))
		}
		s.fail(nil)
		time.Sleep(2 * time.Minute)
		_, _ = l.Run(t.Context(), Key{})
		if got := len(s.after(time.Second, corev1.EventTypeWarning)); got != filling+1 {
			t.Errorf("%d Warnings were sent, want %d", got, filling+1)
		}
	})
}
