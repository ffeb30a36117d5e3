package tlssecret

import (
	"bytes"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AppliedTo reports whether applying the layout would change nothing: secret has every
// field of the layout under IssuingManager, and that field manager owns no other field,
// which an apply would remove.
func (e Encoded) AppliedTo(secret *corev1.Secret) bool {
	if secret == nil {
		return false
	}
	l, applied := e.layout, appliedFields(secret)
	same := func(a, b string) bool { return a == b }
	owners := applied.Metadata.OwnerReferences
	_, ownedByThis := owners[`k:{"uid":"`+string(l.crt.UID)+`"}`]
	return matches(l.labels, secret.Labels, applied.Metadata.Labels, same) &&
		matches(l.annotations, secret.Annotations, applied.Metadata.Annotations, same) &&
		matches(l.data, secret.Data, applied.Data, bytes.Equal) &&
		(l.owned && ownedByThis && owners.size() == 1 || !l.owned && owners.size() == 0)
}

func matches[V any](wanted, current map[string]V, applied fieldSet, same func(wanted, stored V) bool) bool {
	for key, value := range wanted {
		_, ours := applied["f:"+key]
		if found, ok := current[key]; !ok || !ours || !same(value, found) {
			return false
		}
	}
	return applied.size() == len(wanted)
}

// fieldSet is one level of a managedFields entry.
type fieldSet map[string]struct{}

func (f fieldSet) size() int {
	if _, itself := f["."]; itself {
		return len(f) - 1
	}
	return len(f)
}

type secretFields struct {
	Data     fieldSet `json:"f:data"`
	Metadata struct {
		Labels          fieldSet `json:"f:labels"`
		Annotations     fieldSet `json:"f:annotations"`
		OwnerReferences fieldSet `json:"f:ownerReferences"`
	} `json:"f:metadata"`
}

func appliedFields(secret *corev1.Secret) secretFields {
	var fields secretFields
	for _, entry := range secret.ManagedFields {
		if entry.Manager == IssuingManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil {
			_ = json.NewDecoder(entry.FieldsV1.GetRawReader()).Decode(&fields) // an undecodable entry only causes another apply
		}
	}
	return fields
}
