package kube

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"

	"github.com/certlet/certlet/internal/problem"
)

// Events records Events at once. A message is never a format string. For a
// problem that outlasts the pass, use Pass.Warn.
type Events struct{ record.EventRecorder }

// Normal records progress.
func (e Events) Normal(obj runtime.Object, reason, message string) {
	e.Event(obj, corev1.EventTypeNormal, reason, message)
}

// Warn records a Problem.
func (e Events) Warn(obj runtime.Object, fault *problem.Problem) {
	e.Event(obj, corev1.EventTypeWarning, fault.Reason, fault.Message)
}
