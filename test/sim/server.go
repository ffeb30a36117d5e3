package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

// firstVersion leaves room below it: certlet names version 1 to mean "does not exist".
const firstVersion = 100

// Change is one write. Before is nil for a creation, and After for a deletion.
// Both are shared: do not change them.
type Change struct {
	Key           kube.Key
	Before, After client.Object
}

// server is the API server's storage and its rules for versions. A stored object
// is never changed, only replaced.
type server struct {
	now     func() time.Time
	objects map[kube.Key]client.Object
	version int
	// announce is told of each change, as a watch is.
	announce func(Change)
}

func newServer(now func() time.Time, announce func(Change)) *server {
	return &server{now: now, objects: map[kube.Key]client.Object{}, version: firstVersion, announce: announce}
}

func (s *server) get(key kube.Key) (client.Object, error) {
	if obj := s.objects[key]; obj != nil {
		return obj, nil
	}
	return nil, apierrors.NewNotFound(resourceOf(key), key.Name)
}

// create, like update, may change obj, and returns what is stored.
func (s *server) create(obj client.Object) (client.Object, error) {
	key := keyOf(obj)
	if s.objects[key] != nil {
		return nil, apierrors.NewAlreadyExists(resourceOf(key), key.Name)
	}
	s.makeNew(obj)
	return s.store(obj)
}

// makeNew gives obj what the API server gives an object that it creates.
func (s *server) makeNew(obj client.Object) {
	obj.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
	obj.SetCreationTimestamp(metav1.NewTime(s.now().Truncate(time.Second)))
	if field(obj, "Spec").IsValid() {
		obj.SetGeneration(1)
	}
	copyStatus(obj, emptyLike(obj))
}

// update stores all of obj but its status.
func (s *server) update(obj client.Object) (client.Object, error) {
	old, err := s.matching(keyOf(obj), obj.GetUID(), obj.GetResourceVersion())
	if err != nil {
		return nil, err
	}
	if secret, ok := old.(*corev1.Secret); ok && ptr.Deref(secret.Immutable, false) && !reflect.DeepEqual(secret.Data, obj.(*corev1.Secret).Data) {
		return nil, apierrors.NewForbidden(resourceOf(keyOf(obj)), obj.GetName(), errors.New("the Secret is immutable"))
	}
	copyStatus(obj, old)
	obj.SetUID(old.GetUID())
	obj.SetResourceVersion(old.GetResourceVersion())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	obj.SetGeneration(old.GetGeneration())
	if spec := field(obj, "Spec"); spec.IsValid() && !reflect.DeepEqual(spec.Interface(), field(old, "Spec").Interface()) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	return s.store(obj)
}

func (s *server) updateStatus(obj client.Object) (client.Object, error) {
	old, err := s.matching(keyOf(obj), obj.GetUID(), obj.GetResourceVersion())
	if err != nil {
		return nil, err
	}
	next := clone(old)
	copyStatus(next, obj)
	return s.store(next)
}

func (s *server) delete(key kube.Key, uid types.UID, version string) error {
	old, err := s.matching(key, uid, version)
	if err != nil {
		return err
	}
	s.version++
	delete(s.objects, key)
	s.announce(Change{Key: key, Before: old})
	return nil
}

// matching returns the stored object if it meets the preconditions that are not empty.
func (s *server) matching(key kube.Key, uid types.UID, version string) (client.Object, error) {
	old, err := s.get(key)
	if err == nil && (uid != "" && uid != old.GetUID() || version != "" && version != old.GetResourceVersion()) {
		return nil, conflict(key)
	}
	return old, err
}

func conflict(key kube.Key) error {
	return apierrors.NewConflict(resourceOf(key), key.Name, errors.New("the object has been modified"))
}

// store keeps obj as it would come back from the wire, where times have whole
// seconds and empty maps are absent. A write that changes nothing has no new
// version and no watch event.
func (s *server) store(obj client.Object) (client.Object, error) {
	key, stored := keyOf(obj), emptyLike(obj)
	if err := convert(obj, stored); err != nil {
		return nil, err
	}
	stored.GetObjectKind().SetGroupVersionKind(gvkOf(obj))
	old := s.objects[key]
	if reflect.DeepEqual(old, stored) {
		return old, nil
	}
	s.version++
	stored.SetResourceVersion(strconv.Itoa(s.version))
	s.objects[key] = stored
	s.announce(Change{key, old, stored})
	return stored, nil
}

// restore keeps managedFields, as Velero does, and owner references, which then dangle.
func (s *server) restore() {
	for _, key := range slices.SortedFunc(maps.Keys(s.objects), compareKeys) {
		obj := clone(s.objects[key])
		s.makeNew(obj)
		s.version++
		obj.SetResourceVersion(strconv.Itoa(s.version))
		s.objects[key] = obj
	}
}

// convert copies by way of JSON.
func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}
