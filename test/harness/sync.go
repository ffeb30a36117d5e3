package harness

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WipingSyncs are the ways in which a deploy tool wipes a caBundle. CABundle is for [Target.Render].
var WipingSyncs = []struct {
	Name     string
	Write    func(*Cluster, *unstructured.Unstructured) error
	CABundle string
}{
	{"PUT without a caBundle", (*Cluster).SyncByReplace, ""},
	{"forced apply of Cg==", (*Cluster).SyncByForcedApply, "caBundle: Cg=="},
	{"forced apply without a caBundle", (*Cluster).SyncByForcedApply, ""}, // removes what the last one came to own
	{"PUT of Cg==", (*Cluster).SyncByReplace, "caBundle: Cg=="},
}

// SyncByReplace writes a cluster-scoped manifest as `kubectl replace` does. It leaves the API server's answer in object.
func (c *Cluster) SyncByReplace(object *unstructured.Unstructured) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live := object.DeepCopy()
		if err := c.Lookup("", object.GetName(), live); err != nil {
			return err
		}
		object.SetResourceVersion(live.GetResourceVersion())
		return c.Client.Update(background, object)
	})
}

// SyncByForcedApply is [Cluster.SyncByReplace] with a forced server-side apply.
func (c *Cluster) SyncByForcedApply(object *unstructured.Unstructured) error {
	return c.Client.Apply(background, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("sync"), client.ForceOwnership)
}
