package harness

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AppLabel names the workload of a pod, for [Kubelet.Hold].
const AppLabel = "app"

// A Kubelet reports pods as Ready, and runs nothing. With [Options.Workloads], that lets
// Kubernetes' own controllers carry out rollouts.
type Kubelet struct{ held sync.Map }

// StartKubelet makes a node, for DaemonSets, and serves all pods until t ends.
func (c *Cluster) StartKubelet(t T) *Kubelet {
	t.Helper()
	c.Create(t, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}})
	Update(t, c, "", "node", func(node *corev1.Node) { node.Spec.Taints = nil })
	k := new(Kubelet)
	ctx, stop := context.WithCancel(background)
	t.Cleanup(stop)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		var pending corev1.PodList
		_ = c.Client.List(ctx, &pending, client.MatchingFields{"status.phase": string(corev1.PodPending)}) // the next round tries again
		for _, pod := range pending.Items {
			if _, held := k.held.Load(client.ObjectKey{Namespace: pod.Namespace, Name: pod.Labels[AppLabel]}); !held {
				pod.Status.Phase = corev1.PodRunning
				pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
				_ = c.Client.Status().Update(ctx, &pod) // likewise
			}
		}
	}, 200*time.Millisecond)
	return k
}

// Hold keeps the new pods of an app from becoming Ready, until release is called.
func (k *Kubelet) Hold(namespace, app string) (release func()) {
	key := client.ObjectKey{Namespace: namespace, Name: app}
	k.held.Store(key, true)
	return func() { k.held.Delete(key) }
}
