package sim

import (
	"cmp"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/certlet/certlet/internal/kube"
)

func gvkOf(obj runtime.Object) schema.GroupVersionKind {
	gvk, err := apiutil.GVKForObject(obj, kube.Scheme())
	utilruntime.Must(err)
	return gvk
}

// kindOf gives a list the kind of its items.
func kindOf(obj runtime.Object) string { return strings.TrimSuffix(gvkOf(obj).Kind, "List") }

func keyOf(obj client.Object) kube.Key {
	return kube.Key{Kind: kindOf(obj), ObjectKey: client.ObjectKeyFromObject(obj)}
}

func compareKeys(a, b kube.Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func resourceOf(key kube.Key) schema.GroupResource { return schema.GroupResource{Resource: key.Kind} }

func clone(obj client.Object) client.Object { return obj.DeepCopyObject().(client.Object) }

// emptyLike returns a new object of obj's type.
func emptyLike(obj client.Object) client.Object {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
}

// assign makes a shallow copy.
func assign(to, from client.Object) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

// field is not valid if obj's kind has no such field.
func field(obj client.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

// copyStatus does nothing for a kind that has no status.
func copyStatus(to, from client.Object) {
	if status := field(to, "Status"); status.IsValid() {
		status.Set(field(from, "Status"))
	}
}

// metadataOf returns a copy of obj's kind and metadata.
func metadataOf(obj client.Object) *metav1.PartialObjectMetadata {
	partial := meta.AsPartialObjectMetadata(obj).DeepCopy()
	partial.SetGroupVersionKind(gvkOf(obj))
	return partial
}
