package kube

import (
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Key names an object. In the queue of a controller that has only one kind of
// key, Kind is empty.
type Key struct {
	Kind string
	client.ObjectKey
}

// KeyOf returns obj's key, with no kind.
func KeyOf(obj client.Object) Key { return Key{ObjectKey: client.ObjectKeyFromObject(obj)} }

// NewKey returns a key with no kind.
func NewKey(namespace, name string) Key {
	return Key{ObjectKey: client.ObjectKey{Namespace: namespace, Name: name}}
}

// String is KIND/NAMESPACE/NAME, without the parts that are empty.
func (k Key) String() string {
	return strings.Join(slices.DeleteFunc([]string{k.Kind, k.Namespace, k.Name}, func(part string) bool { return part == "" }), "/")
}

// MarshalLog keeps the embedded key from hiding the kind in a log line.
func (k Key) MarshalLog() any { return k.String() }
