// Package workload gives one view of Deployments, StatefulSets and DaemonSets, and says
// what a pod mounts.
package workload

import (
	"encoding/json"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// Kind is a kind of workload.
type Kind string

// The kinds of workload.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
	DaemonSet   Kind = "DaemonSet"
)

// Kinds lists them all.
var Kinds = []Kind{Deployment, StatefulSet, DaemonSet}

// New returns an empty object of the kind.
func (k Kind) New() client.Object {
	switch k {
	case Deployment:
		return &appsv1.Deployment{}
	case StatefulSet:
		return &appsv1.StatefulSet{}
	default:
		return &appsv1.DaemonSet{}
	}
}

// NewList returns an empty list of the kind.
func (k Kind) NewList() client.ObjectList {
	switch k {
	case Deployment:
		return &appsv1.DeploymentList{}
	case StatefulSet:
		return &appsv1.StatefulSetList{}
	default:
		return &appsv1.DaemonSetList{}
	}
}

// Workload is the part of an object that bears on a rollout.
type Workload struct {
	client.Object
	Kind     Kind
	Template *corev1.PodTemplateSpec
	Selector *metav1.LabelSelector
	// Desired is how many pods there should be, and MinReady how long a new one takes to count.
	Desired  int32
	MinReady time.Duration
	// Remaining counts the pods that the present rollout has yet to replace, and those that are
	// not available. It is zero once the rollout is complete.
	Remaining int32
	// Overdue tells that a Deployment's rollout has passed its progressDeadlineSeconds.
	Overdue bool
	// Manual says why a change of the template would replace no pod, or is empty.
	Manual string
}

const onDelete = "its update strategy is OnDelete"

// From extracts the workload from an object of one of the kinds.
func From(obj client.Object) Workload {
	w := Workload{Object: obj}
	var observed int64
	var existing, updated, available, minReady int32
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		spec, status := &obj.Spec, obj.Status
		w.Kind, w.Template, w.Selector, w.Desired, minReady = Deployment, &spec.Template, spec.Selector, ptr.Deref(spec.Replicas, 1), spec.MinReadySeconds
		observed, existing, updated, available = status.ObservedGeneration, status.Replicas, status.UpdatedReplicas, status.AvailableReplicas
		w.Overdue = slices.ContainsFunc(status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded"
		})
		if spec.Paused {
			w.Manual = "it is paused"
		}
	case *appsv1.StatefulSet:
		spec, status := &obj.Spec, obj.Status
		w.Kind, w.Template, w.Selector, w.Desired, minReady = StatefulSet, &spec.Template, spec.Selector, ptr.Deref(spec.Replicas, 1), spec.MinReadySeconds
		observed, existing, updated, available = status.ObservedGeneration, status.Replicas, status.UpdatedReplicas, status.ReadyReplicas // as `kubectl rollout status` has it
		if spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			w.Manual = onDelete
		}
	case *appsv1.DaemonSet:
		spec, status := &obj.Spec, obj.Status
		w.Kind, w.Template, w.Selector, w.Desired, minReady = DaemonSet, &spec.Template, spec.Selector, status.DesiredNumberScheduled, spec.MinReadySeconds
		observed, updated, available = status.ObservedGeneration, status.UpdatedNumberScheduled, status.NumberAvailable
		if spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			w.Manual = onDelete
		}
	}
	if observed < obj.GetGeneration() { // the status is that of an earlier template
		updated, w.Overdue = 0, false
	}
	w.Remaining = max(max(existing, w.Desired)-updated, 0) + max(w.Desired-available, 0)
	w.MinReady = time.Duration(minReady) * time.Second
	return w
}

// StampOf reads the stamp of a pod or a pod template: the time of the change for which
// certlet last rolled the workload. It is zero if there is none.
func StampOf(podOrTemplate metav1.Object) time.Time {
	stamp, _ := time.Parse(time.RFC3339, podOrTemplate.GetAnnotations()[certletv1.TLSChangedAnnotation])
	return stamp
}

// Stamp returns the patch that starts a rollout, by giving the template a new stamp. It
// fails if the workload has changed since it was read.
func (w Workload) Stamp(changed time.Time) client.Patch {
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Template struct {
				Metadata metav1.ObjectMeta `json:"metadata"`
			} `json:"template"`
		} `json:"spec"`
	}
	patch.Metadata.ResourceVersion = w.GetResourceVersion()
	metav1.SetMetaDataAnnotation(&patch.Spec.Template.Metadata, certletv1.TLSChangedAnnotation, changed.UTC().Format(time.RFC3339))
	text, _ := json.Marshal(patch) // only strings are set
	return client.RawPatch(types.MergePatchType, text)
}

// State is the condition of a workload that asks for restarts, as certlet last saw it.
type State struct {
	Kind Kind
	Key  client.ObjectKey
	// InSync is false while a pod lacks a change that it needs.
	InSync bool
	// Restarts counts the rollouts that this process has started.
	Restarts int
}
