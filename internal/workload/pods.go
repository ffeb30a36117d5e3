package workload

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// unfinished leaves out evicted pods, which can linger for days. A terminating pod may still
// be making calls, so it stays in.
var unfinished = fields.ParseSelectorOrDie("status.phase!=" + string(corev1.PodSucceeded) + ",status.phase!=" + string(corev1.PodFailed))

// UnfinishedPods lists the metadata of a namespace's pods that may still be running.
func UnfinishedPods(ctx context.Context, reader client.Reader, namespace string, selector labels.Selector) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	err := reader.List(ctx, &list, &client.ListOptions{Namespace: namespace, LabelSelector: selector, FieldSelector: unfinished})
	return list.Items, err
}

// Pods is UnfinishedPods for the workload's own.
func (w Workload) Pods(ctx context.Context, reader client.Reader) ([]metav1.PartialObjectMetadata, error) {
	selector, err := metav1.LabelSelectorAsSelector(w.Selector)
	if err != nil {
		return nil, err
	}
	pods, err := UnfinishedPods(ctx, reader, w.GetNamespace(), selector)
	return slices.DeleteFunc(pods, func(pod metav1.PartialObjectMetadata) bool { return w.isAnothers(&pod) }), err
}

// isAnothers is for selectors that overlap, as a Deployment's does with that of its canary or of a Job.
func (w Workload) isAnothers(pod metav1.Object) bool {
	owner, hash := metav1.GetControllerOfNoCopy(pod), pod.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]
	switch {
	case owner == nil:
		// It is about to be adopted, unless it lacks the label that a ReplicaSet also selects by.
		return w.Kind == Deployment && hash == ""
	case w.Kind != Deployment:
		return owner.UID != w.GetUID()
	}
	// A Deployment's ReplicaSets have its name, cut short if need be, and the template's hash.
	deployment := strings.TrimSuffix(owner.Name, "-"+hash)
	cut := len(owner.Name) == validation.DNS1123SubdomainMaxLength && strings.HasPrefix(w.GetName(), deployment)
	return owner.Kind != "ReplicaSet" || deployment != w.GetName() && !cut
}
