package kube

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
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

// Shortened replaces the end of a name that is too long for a Secret or ConfigMap with a hash.
func Shortened(name string) string {
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:200], ".-"), sum[:16])
}
