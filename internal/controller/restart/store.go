package restart

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/workload"
)

// A record cannot be kept on its workload, where all that certlet may write starts a rollout.
// It is in a ConfigMap that the workload owns.
const recordKey = "record.json"

func recordPrefixOf(kind workload.Kind) string {
	return certletv1.RestartRecordPrefix + strings.ToLower(string(kind)) + "-"
}

func recordKeyOf(key kube.Key) client.ObjectKey {
	return client.ObjectKey{Namespace: key.Namespace, Name: kube.Shortened(recordPrefixOf(workload.Kind(key.Kind)) + key.Name)}
}

// queueOwner queues the workload that a ConfigMap is the record of, so that one whose
// annotation went while certlet was not running loses its record too.
func queueOwner(configMap *metav1.PartialObjectMetadata, q kube.Queue) {
	for _, kind := range workload.Kinds {
		if name, ok := strings.CutPrefix(configMap.Name, recordPrefixOf(kind)); ok {
			q.Add(keyOf(kind, configMap.Namespace, name))
		}
	}
}

func isRecord(configMap *corev1.ConfigMap) bool {
	return configMap.Labels[certletv1.ManagedByLabel] == certletv1.ManagedBy
}

// recordIn takes nil for no ConfigMap. A damaged record reads as empty, as for a new annotation.
func recordIn(stored *corev1.ConfigMap) record {
	var rec record
	if stored == nil || !isRecord(stored) || json.Unmarshal([]byte(stored.Data[recordKey]), &rec) != nil {
		return record{}
	}
	return rec
}

// store writes m.record over m.stored, unless nothing would change.
func (r *reconciler) store(ctx context.Context, pass *pass, w workload.Workload, m *memory) error {
	text, err := json.Marshal(m.record)
	if err != nil {
		return err
	}
	key := recordKeyOf(pass.Key)
	desired := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy},
	}}
	if m.stored != nil {
		desired = m.stored.DeepCopy()
	}
	desired.OwnerReferences, desired.Data = []metav1.OwnerReference{kube.OwnerReference(w.Object)}, map[string]string{recordKey: string(text)}

	switch {
	case !isRecord(desired):
		pass.Warn(w.Object, problem.New("RecordNameTaken",
			"ConfigMap %q is not certlet's, so a change that comes while certlet is not running would go unnoticed; rename that ConfigMap", key.Name))
		return nil
	case m.stored != nil && maps.Equal(m.stored.Data, desired.Data) && slices.Equal(m.stored.OwnerReferences, desired.OwnerReferences):
		return nil
	case m.written == string(text) && pass.RepairDelay(key.Name) > 0:
		return nil
	case m.stored == nil:
		err = r.Cluster.Create(ctx, desired)
	default:
		err = r.Cluster.Patch(ctx, desired, client.MergeFromWithOptions(m.stored, client.MergeFromWithOptimisticLock{}))
	}
	if err == nil {
		m.stored, m.written = desired, string(text)
	}
	return err
}

// dropRecord is for a workload that no longer asks for restarts. If it asks again, it starts afresh.
func (r *reconciler) dropRecord(ctx context.Context, key kube.Key) error {
	stored, err := r.Cluster.ConfigMap(kube.Untracked(ctx), recordKeyOf(key), nil)
	if stored == nil || !isRecord(stored) {
		return err
	}
	return client.IgnoreNotFound(r.Cluster.Delete(ctx, stored, client.Preconditions{UID: &stored.UID}))
}
