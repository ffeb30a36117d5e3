// Package companion reads cert-manager's annotations that shape a Certificate which is made
// for another object, such as cert-manager.io/usages on an Ingress or a Service. It checks
// only their syntax: the values are for validate.Certificate, as part of the whole spec.
package companion

import (
	"maps"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
)

// Set holds companions by their annotation's key.
type Set map[string]string

// Is reports whether the annotation with this key is a companion.
func Is(key string) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return f.key == key })
}

// In returns the companions among annotations.
func In(annotations map[string]string) Set {
	set := Set{}
	for key, value := range annotations {
		if Is(key) {
			set[key] = value
		}
	}
	return set
}

// With returns the union of both sets. Of two values, other's wins.
func (s Set) With(other Set) Set { return Set(labels.Merge(labels.Set(s), labels.Set(other))) }

// Keys lists the annotations in order.
func (s Set) Keys() []string { return slices.Sorted(maps.Keys(s)) }

// Apply sets the fields of spec that s has a value for, and leaves the others. The error
// names the first annotation that cannot be read.
func (s Set) Apply(spec *cmapi.CertificateSpec) error {
	for _, f := range fields {
		if text, ok := s[f.key]; ok {
			if err := f.set(spec, text); err != nil {
				return err
			}
			dropEmptyParts(spec)
		}
	}
	return nil
}

// Undo takes the fields that Apply sets back to those of defaults.
func (s Set) Undo(spec, defaults *cmapi.CertificateSpec) {
	for _, f := range fields {
		if text, ok := s[f.key]; ok {
			f.undo(spec, defaults.DeepCopy(), text)
			dropEmptyParts(spec)
		}
	}
}

// Same reports whether two values of one annotation mean the same, as 1h and 60m do.
func Same(key, a, b string) bool {
	var specA, specB cmapi.CertificateSpec
	return a == b || Set{key: a}.Apply(&specA) == nil && Set{key: b}.Apply(&specB) == nil && equality.Semantic.DeepEqual(specA, specB)
}

func dropEmptyParts(spec *cmapi.CertificateSpec) {
	dropIfEmpty(&spec.Subject)
	dropIfEmpty(&spec.PrivateKey)
	dropIfEmpty(&spec.SecretTemplate)
}

func dropIfEmpty[T any](part **T) {
	if *part != nil && isEmpty(**part) {
		*part = nil
	}
}

func isEmpty[T any](value T) bool {
	var empty T
	return equality.Semantic.DeepEqual(value, empty)
}
