package kube

import (
	"bytes"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LastWritten is when a writer of obj's content last wrote. That dates a change correctly even
// if certlet was not running at the time, as it need not be when cert-manager renews.
// It returns unknown if no writer is on record.
func LastWritten(obj metav1.Object, unknown time.Time) time.Time {
	var times []time.Time
	for _, entry := range obj.GetManagedFields() {
		if fields := entry.FieldsV1.GetRawBytes(); entry.Time != nil && (bytes.Contains(fields, []byte(`"f:data"`)) || bytes.Contains(fields, []byte(`"f:spec"`))) {
			times = append(times, entry.Time.Time)
		}
	}
	if len(times) == 0 {
		return unknown
	}
	// A restore from a backup brings the old managedFields along.
	return slices.MaxFunc(append(times, obj.GetCreationTimestamp().Time), time.Time.Compare)
}

// LastWriter names the field manager, other than self, that wrote obj last.
// It is empty if there is none.
func LastWriter(obj metav1.Object, self string) string {
	var last metav1.ManagedFieldsEntry
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager != self && entry.Subresource == "" && !entry.Time.Before(last.Time) {
			last = entry
		}
	}
	return last.Manager
}
