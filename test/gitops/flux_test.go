// Package gitops syncs certlet with the library that Flux itself applies and waits with. It
// is a module of its own, so that certlet's does not depend on Flux.
package gitops

import (
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/certlet/certlet/test/harness"
)

type objects = []*unstructured.Unstructured

// flux takes the steps of Flux's kustomize-controller.
type flux struct{ manager *ssa.ResourceManager }

// undoneManagers are those whose fields Flux takes over at each sync, and so removes unless its
// manifests have them. A name stands for every manager that begins with it.
var undoneManagers = []ssa.FieldManager{
	{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
	{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
}

func newFlux(cluster *harness.Cluster) flux {
	poller := polling.NewStatusPoller(cluster.Client, cluster.Client.RESTMapper(), polling.Options{})
	return flux{ssa.NewResourceManager(cluster.Client, poller, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})}
}

// sync applies the objects, with no second try, and names those that it had to write.
func (f flux) sync(t *testing.T, desired objects) (written []string) {
	t.Helper()
	var copies objects
	for _, object := range desired {
		copies = append(copies, object.DeepCopy())
	}
	harness.Must(t, normalize.UnstructuredList(copies))
	options := ssa.DefaultApplyOptions()
	options.WaitInterval, options.WaitTimeout = 200*time.Millisecond, harness.Patience
	options.Cleanup.FieldManagers = undoneManagers
	changes, err := f.manager.ApplyAllStaged(t.Context(), copies, options)
	harness.Must(t, err)
	for _, change := range changes.Entries {
		if change.Action != ssa.UnchangedAction {
			written = append(written, change.Subject)
		}
	}
	return written
}

func (f flux) wantReady(t *testing.T, awaited ...*unstructured.Unstructured) {
	t.Helper()
	harness.Must(t, f.manager.Wait(awaited, ssa.WaitOptions{Interval: 200 * time.Millisecond, Timeout: harness.Patience}))
}

// wantInProgress waits until a wait for the object ends in its timeout, having seen it unfinished.
func (f flux) wantInProgress(t *testing.T, object *unstructured.Unstructured) {
	t.Helper()
	harness.Eventually(t, "Flux to see "+object.GetKind(), func() error {
		err := f.manager.Wait(objects{object}, ssa.WaitOptions{Interval: 200 * time.Millisecond, Timeout: time.Second})
		if err == nil {
			t.Fatalf("Flux does not wait for %s %s", object.GetKind(), object.GetName())
		}
		if strings.Contains(err.Error(), "InProgress") {
			return nil
		}
		return err
	})
}
