//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// A workload is a Deployment that is alone in its namespace, with a Service of the same name.
type workload struct{ namespace, name string }

func (w workload) String() string { return w.namespace + "/" + w.name }

// pods returns the oldest first, and includes those that are terminating.
func (w workload) pods() ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := cluster.Client.List(context.Background(), &pods, client.InNamespace(w.namespace))
	slices.SortStableFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return pods.Items, err
}

func terminating(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }

func serving(pod corev1.Pod) bool {
	return !terminating(pod) && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// awaitFollowed waits until certlet has noted what the pods hold, and so will see a change.
func (w workload) awaitFollowed(t *testing.T) {
	t.Helper()
	harness.Await[corev1.ConfigMap](t, cluster, w.namespace, "certlet-restart-deployment-"+w.name, nil)
}

// rollouts counts the changes to the Deployment, which only certlet makes. Unlike its
// revisions, these count even when one comes right after another.
func (w workload) rollouts(t *testing.T) int {
	t.Helper()
	return int(harness.Get[appsv1.Deployment](t, cluster, w.namespace, w.name).Generation - 1)
}

// awaitBegun waits until the rollout of this number, counted from 1, has begun.
func (w workload) awaitBegun(t *testing.T, number int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("rollout %d of %s", number, w), func() error {
		if got := w.rollouts(t); got < number {
			return fmt.Errorf("it has had %d", got)
		}
		return nil
	})
}

// wantRollouts waits until count rollouts have ended, and fails t if there were more.
func (w workload) wantRollouts(t *testing.T, count int) {
	t.Helper()
	for number := range count {
		w.awaitBegun(t, number+1)
	}
	awaitRollout(t, w.namespace, w.name)
	if got := w.rollouts(t); got != count {
		t.Fatalf("%s has had %d rollouts, want %d", w, got, count)
	}
}

// replaceOnePod deletes the newest pod, as a rescheduling would, and waits for its successor.
func (w workload) replaceOnePod(t *testing.T) {
	t.Helper()
	pods, err := w.pods()
	harness.Must(t, err)
	newest := &pods[len(pods)-1]
	cluster.Delete(t, newest)
	cluster.WaitGone(t, newest)
	awaitRollout(t, w.namespace, w.name)
}

// deleteAtRandom deletes one of the pods every few seconds, until stop is called.
//
// It spares the oldest pod that serves. So the Service always has a pod, each newcomer
// meets the stalest files there are, and no rollout becomes needless by chance.
func (w workload) deleteAtRandom(t *testing.T) (stop func()) {
	var deleted atomic.Int32
	turns := harness.KeepCalling(t, time.Second, func() error {
		if rand.IntN(4) > 0 {
			return nil
		}
		pods, err := w.pods()
		// While a pod is on its way out, the Deployment may count on the others.
		if err != nil || slices.ContainsFunc(pods, terminating) {
			return err
		}
		if pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !serving(pod) }); len(pods) < 2 {
			return nil
		}
		deleted.Add(1)
		return client.IgnoreNotFound(cluster.Client.Delete(context.Background(), &pods[1+rand.IntN(len(pods)-1)]))
	})
	return func() {
		harness.Must(t, turns.Stop().FirstError)
		t.Logf("%s: %d pods deleted at random", w, deleted.Load())
		if deleted.Load() == 0 {
			t.Errorf("no pod of %s was deleted", w)
		}
	}
}

// syncMounts has the kubelet update the pods' volumes now, and not within 90 seconds,
// which it does whenever a pod changes.
func (w workload) syncMounts(t *testing.T) {
	t.Helper()
	cluster.Kubectl(t, "annotate", "pods", "--all", "--overwrite", "--namespace", w.namespace, fmt.Sprint("refresh=", time.Now().UnixNano())).Must(t)
}
