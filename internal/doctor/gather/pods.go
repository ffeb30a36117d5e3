package gather

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// readyEndpoints gives the endpoints that a call to the Service's port may reach: those that are
// pods, each once even when the Service has two IP families, and the addresses of the rest.
func readyEndpoints(endpointSlices []discoveryv1.EndpointSlice, portName, host string) (pods []endpoint, addresses []string) {
	for _, slice := range endpointSlices {
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			return ptr.Deref(p.Name, "") == portName && p.Port != nil
		})
		if i < 0 {
			continue
		}
		for _, e := range slice.Endpoints {
			switch ref := e.TargetRef; {
			case !ptr.Deref(e.Conditions.Ready, true):
			case ref != nil && ref.Kind == "Pod" && cmp.Or(ref.Namespace, slice.Namespace) == slice.Namespace &&
				validKey(types.NamespacedName{Namespace: slice.Namespace, Name: ref.Name}):
				pods = append(pods, endpoint{types.NamespacedName{Namespace: slice.Namespace, Name: ref.Name}, *slice.Ports[i].Port, host})
			default:
				addresses = append(addresses, e.Addresses...)
			}
		}
	}
	slices.SortFunc(pods, func(a, b endpoint) int { return cmp.Compare(a.pod.Name, b.pod.Name) })
	slices.Sort(addresses)
	return slices.Compact(pods), slices.Compact(addresses)
}

// alive leaves out pods that have finished or are going, whose Secrets no longer matter.
func alive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// describeUnready gives a pod's name and the likeliest reason why it is no endpoint.
func describeUnready(pod *corev1.Pod) string {
	reason := string(pod.Status.Phase)
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "" {
			reason = waiting.Reason
			break
		}
	}
	return fmt.Sprintf("%s (%s)", pod.Name, reason)
}
