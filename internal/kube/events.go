package kube

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/certlet/certlet/internal/problem"
)

// Recorder takes Events to be sent.
type Recorder interface {
	Event(obj runtime.Object, eventType, reason, message string)
}

// boundedRecorder is a Recorder that drops what it has no room for.
type boundedRecorder interface {
	hasRoomForWarning(namespace string) bool
}

// Events records Events at once. A message is never a format string. For a
// problem that outlasts the pass, use Pass.Warn.
type Events struct{ Recorder }

// Normal records progress.
func (e Events) Normal(obj runtime.Object, reason, message string) {
	e.Event(obj, corev1.EventTypeNormal, reason, message)
}

// Warn records a Problem.
func (e Events) Warn(obj runtime.Object, fault *problem.Problem) {
	e.Event(obj, corev1.EventTypeWarning, fault.Reason, fault.Message)
}

func (e Events) hasRoomForWarning(namespace string) bool {
	bounded, ok := e.Recorder.(boundedRecorder)
	return !ok || bounded.hasRoomForWarning(namespace)
}
