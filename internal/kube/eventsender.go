package kube

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

const (
	// maxUnsent bounds the Events of each type that wait to be sent. One namespace can
	// fill half of the room that the others leave, and always has room for minUnsent.
	maxUnsent, minUnsent = 4096, 16
	// An Event that cannot be written is tried for this long: a Warning for as long as the
	// API server would have kept it.
	warningPatience, normalPatience = time.Hour, time.Minute
	// sendPatience is how long unsent Events count as activity while none is recorded or sent.
	sendPatience = 35 * time.Second
)

// eventSender is the Recorder of a real cluster. client-go's has one queue and one
// goroutine, so Normal Events crowd Warnings out, a webhook that hangs in one namespace
// stops all, and an error from the API server loses the Event. Here namespaces take turns,
// Warnings go first and have room of their own, and a failed write is tried again.
type eventSender struct {
	writer   *eventWriter
	activity *Activity
	logger   logr.Logger
	queue    *fairQueue[*unsentEvent]

	mu     sync.Mutex
	unsent map[eventID]*unsentEvent
	// counts has the size of each group, and totals that of each type.
	counts map[eventGroup]int
	totals map[string]int
	// rest ends the activity that unsent Events stand for.
	rest func()
}

// eventID is what an Event says. One that is recorded again while it waits is sent once.
type eventID struct {
	subject                    corev1.ObjectReference
	eventType, reason, message string
}

type eventGroup struct{ namespace, eventType string }

func (id eventID) group() eventGroup { return eventGroup{id.subject.Namespace, id.eventType} }

func newEventSender(writer *eventWriter, activity *Activity, logger logr.Logger) *eventSender {
	// One worker for each namespace keeps its Events in order.
	queue := newFairQueue("events", newShares(1), func(e *unsentEvent) string { return e.subject.Namespace }, newBackoff[*unsentEvent]())
	return &eventSender{
		writer: writer, activity: activity, logger: logger, queue: queue,
		unsent: map[eventID]*unsentEvent{}, counts: map[eventGroup]int{}, totals: map[string]int{}, rest: func() {},
	}
}

// Event implements Recorder. It does not block.
func (s *eventSender) Event(obj runtime.Object, eventType, reason, message string) {
	subject, err := reference.GetReference(Scheme(), obj)
	if err != nil {
		s.logger.Error(err, "cannot record an Event", "reason", reason, "message", message)
		return
	}
	id := eventID{*subject, eventType, reason, message}
	id.subject.ResourceVersion = ""

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.unsent[id] != nil:
	case !s.hasRoom(id.group()):
		s.logLoss(id, "too many wait to be sent")
	default:
		event := &unsentEvent{eventID: id, recorded: time.Now()}
		s.unsent[id] = event
		s.count(id, 1)
		s.renewActivity()
		s.queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(id.priority())}, event)
	}
}

func (id eventID) priority() int {
	if id.eventType == corev1.EventTypeWarning {
		return Urgent
	}
	return Normal
}

func (id eventID) patience() time.Duration {
	if id.eventType == corev1.EventTypeWarning {
		return warningPatience
	}
	return normalPatience
}

// hasRoomForWarning implements boundedRecorder.
func (s *eventSender) hasRoomForWarning(namespace string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hasRoom(eventGroup{namespace, corev1.EventTypeWarning})
}

func (s *eventSender) hasRoom(group eventGroup) bool {
	return s.counts[group] < max(minUnsent, maxUnsent-s.totals[group.eventType])
}

func (s *eventSender) count(id eventID, change int) {
	s.totals[id.eventType] += change
	if s.counts[id.group()] += change; s.counts[id.group()] == 0 {
		delete(s.counts, id.group())
	}
}

// renewActivity keeps `run --once` from exiting with Events unsent, unless they are stuck.
func (s *eventSender) renewActivity() {
	defer s.rest()
	s.rest = func() {}
	if len(s.unsent) > 0 {
		done := s.activity.Begin()
		stuck := time.AfterFunc(sendPatience, done)
		s.rest = func() {
			stuck.Stop()
			done()
		}
	}
}

// NeedLeaderElection is false: a standby replica also watches the mode, and reports on it.
func (*eventSender) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (s *eventSender) Start(ctx context.Context) error {
	var workers sync.WaitGroup
	for range s.queue.lanes.shares.workers() {
		workers.Go(func() {
			for event, shutdown := s.queue.Get(); !shutdown; event, shutdown = s.queue.Get() {
				s.send(ctx, event)
				s.queue.Done(event)
			}
		})
	}
	<-ctx.Done()
	s.queue.ShutDown()
	workers.Wait()
	return nil
}

func (s *eventSender) send(ctx context.Context, event *unsentEvent) {
	began := time.Now()
	err := s.writer.write(ctx, event)
	switch {
	case err == nil:
		s.finish(event)
	case ctx.Err() != nil:
	case refusedForGood(err) || time.Since(event.recorded) >= event.patience():
		s.logLoss(event.eventID, err.Error())
		s.finish(event)
	default:
		if s.queue.NumRequeues(event) == 0 {
			s.logger.Error(err, "cannot send an Event yet", "object", event.object(), "reason", event.reason)
		}
		// Keeping the worker slows the whole namespace down. With only a backoff for each
		// Event, a thousand of them would keep an API server that is in trouble busy.
		select {
		case <-ctx.Done():
		case <-time.After(hangingPass - time.Since(began)):
		}
		s.queue.AddWithOpts(priorityqueue.AddOpts{RateLimited: true, Priority: new(event.priority())}, event)
	}
}

func (s *eventSender) finish(event *unsentEvent) {
	s.queue.Forget(event)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unsent, event.eventID)
	s.count(event.eventID, -1)
	s.renewActivity()
}

// logLoss leaves a Warning in the log at least.
func (s *eventSender) logLoss(id eventID, why string) {
	logger := s.logger
	if id.eventType != corev1.EventTypeWarning {
		logger = logger.V(1)
	}
	logger.Info("dropped an Event", "object", id.object(), "reason", id.reason, "message", id.message, "why", why)
}

func (id eventID) object() Key {
	return Key{id.subject.Kind, NewKey(id.subject.Namespace, id.subject.Name).ObjectKey}
}
