//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// installChart installs certlet until t ends. args are added to Helm's.
func installChart(t *testing.T, args ...string) {
	t.Helper()
	removeCertletAtEnd(t)
	t.Cleanup(func() {
		showPods(t, "certlet")
		cluster.Helm(t, "uninstall", "certlet", "--namespace=certlet", "--ignore-not-found").Must(t)
	})
	applyChart(t, args...)
}

// applyChart installs or upgrades the release, and waits for its pods.
func applyChart(t *testing.T, args ...string) {
	t.Helper()
	cluster.Helm(t, append([]string{
		"upgrade", "--install", "certlet", checkout("deploy/chart/certlet"), "--namespace=certlet", "--create-namespace", "--wait",
	}, args...)...).Must(t)
	awaitRollout(t, "certlet", "certlet")
}

// removeCertletAtEnd leaves nothing of any install that Helm does not manage.
func removeCertletAtEnd(t *testing.T) {
	t.Cleanup(func() {
		showPods(t, "certlet")
		cluster.CLI(t, "uninstall", "--purge", "--yes").Must(t)
		for _, object := range installation() {
			harness.Must(t, client.IgnoreNotFound(cluster.Client.Delete(context.Background(), object)))
		}
		cluster.WaitGone(t, installation()...)
	})
}

func scaleCertlet(t *testing.T, replicas int32) {
	t.Helper()
	harness.Update(t, cluster, "certlet", "certlet", func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
}

// awaitRollout waits until a Deployment has just the pods that it asks for, all Ready.
func awaitRollout(t *testing.T, namespace, name string) {
	t.Helper()
	harness.Await(t, cluster, namespace, name, func(d *appsv1.Deployment) error {
		want, got := *d.Spec.Replicas, d.Status
		if got.ObservedGeneration != d.Generation || got.Replicas != want || got.UpdatedReplicas != want || got.ReadyReplicas != want {
			return fmt.Errorf("want %d new and Ready pods, got %+v", want, got)
		}
		return nil
	})
}

// showPods logs the state and output of a namespace's pods, if t has failed.
func showPods(t *testing.T, namespace string) {
	if t.Failed() {
		t.Log(cluster.Kubectl(t, "get", "pods,events", "--namespace", namespace))
		t.Log(cluster.Kubectl(t, "logs", "--namespace", namespace, "--selector=app.kubernetes.io/name", "--prefix", "--tail=40"))
	}
}

func list[L any, P interface {
	*L
	client.ObjectList
}](t harness.T, options ...client.ListOption) P {
	t.Helper()
	objects := P(new(L))
	harness.Must(t, cluster.Client.List(context.Background(), objects, options...))
	return objects
}
