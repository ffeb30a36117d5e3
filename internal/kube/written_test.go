package kube

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLastWrittenLooksAtContentOnly(t *testing.T) {
	after := func(seconds int) time.Time { return time.Unix(int64(seconds), 0) }
	entry := func(seconds int, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Time: &metav1.Time{Time: after(seconds)}, FieldsV1: metav1.NewFieldsV1(fields)}
	}
	data, labels := entry(10, `{"f:data":{}}`), entry(20, `{"f:metadata":{}}`)
	for name, c := range map[string]struct {
		created, want int
		entries       []metav1.ManagedFieldsEntry
	}{
		"labelled since": {0, 10, []metav1.ManagedFieldsEntry{data, labels}},
		"restored":       {30, 30, []metav1.ManagedFieldsEntry{data}},
		"not recorded":   {0, 99, nil},
	} {
		obj := &metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(after(c.created)), ManagedFields: c.entries}
		if got := LastWritten(obj, after(99)); !got.Equal(after(c.want)) {
			t.Errorf("%s: got %s, want %s", name, got, after(c.want))
		}
	}
}
