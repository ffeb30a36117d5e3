package kube

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	recordutil "k8s.io/client-go/tools/record/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// rememberedEvents bounds the Events that a later one can count as a repeat of, and the allowances of spamKey.
// Beyond it, a repeat is written as a new Event. client-go's default of 4,096 would hold megabytes for good.
const rememberedEvents = 256

// eventWriter writes Events as client-go does: one that is repeated raises the count of
// the first, and many for one object and reason are combined. It uses the core API, since
// the newer one merges Events whose messages differ.
type eventWriter struct {
	api        corev1client.EventsGetter
	correlator *record.EventCorrelator
}

// unsentEvent is an Event that has been recorded and not yet written.
type unsentEvent struct {
	eventID
	recorded time.Time
	// correlated is kept from the first attempt, so that another does not count as a repeat.
	correlated *record.EventCorrelateResult
}

func newEventWriter(api corev1client.EventsGetter) *eventWriter {
	return &eventWriter{api, record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{LRUCacheSize: rememberedEvents, SpamKeyFunc: spamKey})}
}

// spamKey says which Events share an allowance of 25, and then one in five minutes. An
// object's Normal Events all do. A Warning is held back only by repeats of itself.
func spamKey(event *corev1.Event) string {
	subject := event.InvolvedObject
	parts := []string{subject.Kind, subject.Namespace, subject.Name, string(subject.UID)}
	if event.Type == corev1.EventTypeWarning {
		parts = append(parts, event.Reason, event.Message)
	}
	return strings.Join(parts, "/")
}

func (w *eventWriter) write(ctx context.Context, unsent *unsentEvent) (err error) {
	if unsent.correlated == nil {
		if unsent.correlated, err = w.correlator.EventCorrelate(unsent.build()); err != nil {
			return err
		}
	}
	if unsent.correlated.Skip {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	event := unsent.correlated.Event
	events := w.api.Events(event.Namespace)
	if event.Count > 1 {
		_, err := events.Patch(ctx, event.Name, types.StrategicMergePatchType, unsent.correlated.Patch, metav1.PatchOptions{})
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	_, err = events.Create(ctx, event, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err) // an attempt that timed out got through after all
}

func (e *unsentEvent) build() *corev1.Event {
	at := metav1.NewTime(e.recorded)
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(e.subject.Namespace, metav1.NamespaceDefault),
			Name:      recordutil.GenerateEventName(e.subject.Name, e.recorded.UnixNano()),
		},
		InvolvedObject: e.subject, Type: e.eventType, Reason: e.reason, Message: e.message,
		FirstTimestamp: at, LastTimestamp: at, Count: 1,
		Source: corev1.EventSource{Component: FieldManager}, ReportingController: FieldManager,
	}
}

// refusedForGood reports whether the Event or its namespace is at fault. Forbidden alone
// is not enough: a quota gives it, and so does an API server that has just started.
func refusedForGood(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
