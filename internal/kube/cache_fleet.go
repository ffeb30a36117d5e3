package kube

import (
	"crypto/sha256"
	"fmt"
	"unique"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/recent"
)

// The leaves of one CA have the same ca.crt, root history, labels, field ownership and messages.
// In a rotation those are a third of their memory, so the cache keeps one copy of each. That is
// safe because nothing changes a cached object.
var (
	caCrts     = newPool[[]byte]()
	labelSets  = newPool[map[string]string]()
	fieldLists = newPool[*metav1.FieldsV1]()
)

// shareWithFleet leaves obj equal to what it was.
func shareWithFleet(obj client.Object) {
	switch obj := obj.(type) {
	case *corev1.Secret:
		obj.Annotations = internAll(obj.Annotations)
		obj.Labels = labelSets.share(fmt.Appendf(nil, "%#v", obj.Labels), obj.Labels)
		if caCrt := obj.Data[cmmeta.TLSCAKey]; len(caCrt) > 0 {
			obj.Data[cmmeta.TLSCAKey] = caCrts.share(caCrt, caCrt)
		}
		for i, entry := range obj.ManagedFields {
			if entry.FieldsV1 != nil {
				obj.ManagedFields[i].FieldsV1 = fieldLists.share(entry.FieldsV1.GetRawBytes(), entry.FieldsV1)
			}
		}
	case *cmapi.Certificate:
		for i, condition := range obj.Status.Conditions {
			obj.Status.Conditions[i].Message = intern(condition.Message)
		}
	}
}

// intern drops the handle, so only the texts of one cycle of garbage collection share a copy.
// In a fleet those are many, and a text that no object has any longer is not kept.
func intern(text string) string { return unique.Make(text).Value() }

func internAll(texts map[string]string) map[string]string {
	if len(texts) == 0 {
		return texts
	}
	interned := make(map[string]string, len(texts))
	for key, value := range texts {
		interned[intern(key)] = intern(value)
	}
	return interned
}

// A pool has the values that were last shared, for types that package unique does not take.
type pool[T any] struct {
	values recent.Cache[[sha256.Size]byte, T]
}

func newPool[T any]() pool[T] { return pool[T]{recent.New[[sha256.Size]byte, T](64)} }

// share returns an earlier value with the same content, or else this one.
func (p pool[T]) share(content []byte, value T) T {
	return p.values.Remember(sha256.Sum256(content), func() T { return value })
}
