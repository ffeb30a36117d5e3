package sim

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/applyconfigurations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// secretFields is the API server's own code for a Secret's managedFields.
var secretFields = sync.OnceValue(func() *managedfields.FieldManager {
	scheme := kube.Scheme()
	manager, err := managedfields.NewDefaultFieldManager(
		applyconfigurations.NewTypeConverter(scheme), scheme, scheme, scheme, secretKind, secretKind.GroupVersion(), "", nil)
	utilruntime.Must(err)
	return manager
})

// liveSecret returns a copy of the stored Secret, or an empty one.
func (s *server) liveSecret(key kube.Key) client.Object {
	if stored := s.objects[key]; stored != nil {
		return clone(stored)
	}
	empty := new(corev1.Secret)
	empty.SetGroupVersionKind(secretKind)
	return empty
}

// withManager returns a copy of obj for a write that is not an apply. In a Secret,
// manager owns the fields that the write changes.
func (s *server) withManager(obj client.Object, manager string) (client.Object, error) {
	obj = clone(obj)
	if gvkOf(obj) != secretKind {
		return obj, nil
	}
	obj.GetObjectKind().SetGroupVersionKind(secretKind)
	managed, err := secretFields().Update(s.liveSecret(keyOf(obj)), obj, manager)
	if err != nil {
		return nil, err
	}
	return s.onFakeClock(managed.(client.Object)), nil
}

// apply is a server-side apply of a Secret. Like the real one, it ignores the
// resource version of a Secret that does not exist, but not the UID.
func (s *server) apply(applied *unstructured.Unstructured, manager string, force bool) (client.Object, error) {
	key := keyOf(applied)
	exists := s.objects[key] != nil
	if !exists && applied.GetUID() != "" {
		return nil, conflict(key)
	}
	merged, err := secretFields().Apply(s.liveSecret(key), applied, manager, force)
	if err != nil {
		return nil, err
	}
	if exists {
		return s.update(s.onFakeClock(merged.(client.Object)))
	}
	return s.create(s.onFakeClock(merged.(client.Object)))
}

// onFakeClock corrects the entries that the field manager has just dated by the
// real clock. Those are the ones from before the simulation began.
func (s *server) onFakeClock(obj client.Object) client.Object {
	entries := obj.GetManagedFields()
	for i, entry := range entries {
		if entry.Time != nil && entry.Time.Time.Before(epoch) {
			entries[i].Time = &metav1.Time{Time: s.now()}
		}
	}
	return obj
}
