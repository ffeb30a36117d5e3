// Package audit names the objects that caused an issuance, for its log line.
package audit

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/target"
)

// Object is what it takes to find an object in the API server's audit log.
type Object struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
}

// ObjectOf names an object that certlet has read.
func ObjectOf(obj client.Object) Object {
	return Object{Kind: kube.OwnerReference(obj).Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID()}
}

// Cause is why a certificate was issued.
type Cause struct {
	// Askers asked for it. Several objects can ask for one Secret.
	Askers []Object
	// Via are the objects between the askers and the signature, from the askers' end.
	Via []Object
	// Unverified are said to stand behind the askers, and may not.
	Unverified []Object
}

// By is the Cause of what one object asked for by itself.
func By(asker Object) Cause { return Cause{Askers: []Object{asker}} }

// LogValues are the keys and values for a log line.
func (c Cause) LogValues() []any {
	values := []any{"cause", c.Askers}
	if len(c.Via) > 0 {
		values = append(values, "via", c.Via)
	}
	if len(c.Unverified) > 0 {
		values = append(values, "unverified", c.Unverified)
	}
	return values
}

// maxOwners keeps a tenant's owner references from making a line so long that a log collector drops it.
const maxOwners = 8

// byItself is the Cause of what obj asked for, when nothing is known to stand behind it.
// It lists suspects, and obj's owners, as unverified.
func byItself(obj client.Object, suspects ...Object) Cause {
	cause := By(ObjectOf(obj))
	cause.Unverified = suspects
	owners := obj.GetOwnerReferences()
	for _, ref := range owners[:min(len(owners), maxOwners)] {
		if owner := ownerIn(obj.GetNamespace(), ref); !slices.Contains(cause.Unverified, owner) {
			cause.Unverified = append(cause.Unverified, owner)
		}
	}
	return cause
}

// ownerIn cuts each field to the longest name, as the API server limits none of them.
func ownerIn(namespace string, ref metav1.OwnerReference) Object {
	if slices.Contains(target.Callers, target.Kind(ref.Kind)) {
		namespace = ""
	}
	cut := func(text string) string { return text[:min(len(text), validation.DNS1123SubdomainMaxLength)] }
	return Object{Kind: cut(ref.Kind), Namespace: namespace, Name: cut(ref.Name), UID: types.UID(cut(string(ref.UID)))}
}
