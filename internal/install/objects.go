package install

import (
	"context"
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
)

// outcome is what applying an object came to.
type outcome string

const (
	created   outcome = "created"
	updated   outcome = "updated"
	unchanged outcome = "unchanged"
	leftAlone outcome = "left to another owner"
)

// describe names an object as in "Role certlet/certlet-leader-election". It escapes the
// name, since some kinds allow names with control characters.
func describe(object client.Object) string {
	quoted := fmt.Sprintf("%q", path.Join(object.GetNamespace(), object.GetName()))
	return object.GetObjectKind().GroupVersionKind().Kind + " " + quoted[1:len(quoted)-1]
}

func describeAll(objects []client.Object) []string {
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = describe(object)
	}
	return names
}

func isOwn(object client.Object) bool {
	return object.GetLabels()[certletv1.ManagedByLabel] == certletv1.ManagedBy
}

// lookup returns the cluster's version of an object, or nil. An unstructured
// read bypasses a controller's cache.
func lookup(ctx context.Context, c client.Reader, object client.Object) (*unstructured.Unstructured, error) {
	live := new(unstructured.Unstructured)
	live.SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	if err := c.Get(ctx, client.ObjectKeyFromObject(object), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// apply writes an object server-side; live is what lookup returned for it.
func apply(ctx context.Context, c client.Client, object, live *unstructured.Unstructured, force bool) (outcome, error) {
	options := []client.ApplyOption{client.FieldOwner(kube.FieldManager)}
	if force {
		options = append(options, client.ForceOwnership)
	}
	result := object.DeepCopy()
	switch err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), options...); {
	case err != nil:
		return "", err
	case live == nil:
		return created, nil
	case result.GetResourceVersion() == live.GetResourceVersion():
		return unchanged, nil
	default:
		return updated, nil
	}
}

// list returns the metadata of a kind's objects; none if the kind is not served.
func list(ctx context.Context, c client.Client, kind schema.GroupKind, options ...client.ListOption) ([]client.Object, error) {
	mapping, err := c.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var page metav1.PartialObjectMetadataList
	page.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := c.List(ctx, &page, options...); err != nil {
		return nil, err
	}
	objects := make([]client.Object, len(page.Items))
	for i := range page.Items {
		page.Items[i].SetGroupVersionKind(mapping.GroupVersionKind)
		objects[i] = &page.Items[i]
	}
	return objects, nil
}

// remove deletes the very object that was listed, not a newer one of the same name.
func remove(ctx context.Context, c client.Client, object client.Object) error {
	err := c.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("removing %s: %w", describe(object), err)
	}
	return nil
}
