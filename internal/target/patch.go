package target

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// cainjectorManager is the field manager of cert-manager's injector.
const cainjectorManager = "cert-manager-cainjector"

type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Patch returns the JSON patch that gives each entry its bundle, or nil if
// there is nothing to change. A nil bundle leaves its entry alone.
//
// It is not a server-side apply, because an applier co-owns a webhook's list
// entry, and the user can then no longer remove that webhook. For the same
// reason the patch ends cainjector's ownership.
func (t Target) Patch(bundles [][]byte) ([]byte, error) {
	var ops []operation
	for i, bundle := range bundles {
		entry := t.Entries[i]
		if bundle == nil || bytes.Equal(bundle, entry.Bundle) {
			continue
		}
		value := base64.StdEncoding.EncodeToString(bundle)
		if t.Kind == ConfigMap {
			value = string(bundle)
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		ops = append(ops, operation{"add", entry.path, encoded})
	}
	if len(ops) > 0 && t.noData {
		ops = slices.Insert(ops, 0, operation{"add", "/data", json.RawMessage("{}")})
	}
	if i := slices.IndexFunc(t.Meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == cainjectorManager && entry.Operation == metav1.ManagedFieldsOperationApply
	}); i >= 0 {
		ops = append(ops, operation{Op: "remove", Path: fmt.Sprintf("/metadata/managedFields/%d", i)})
	}
	if len(ops) == 0 {
		return nil, nil
	}
	// A stale resourceVersion in a "replace" gives a 409 Conflict, which the loop retries
	// as a race. In a "test" it would give another error.
	version, err := json.Marshal(t.Meta.ResourceVersion)
	if err != nil {
		return nil, err
	}
	return json.Marshal(append(ops, operation{"replace", "/metadata/resourceVersion", version}))
}
