package restart

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// A tenant can edit a record. Whatever it holds, one pass brings it up to date, or the workload would roll for ever.
func FuzzRecordComesToRest(f *testing.F) {
	f.Add(`{"seen":[{"kind":"Secret","name":"tls","chain":"old","under":"B","roots":[{"fingerprint":"B","notAfter":"2031-01-01T00:00:00Z"}]}],` +
		`"owed":[{"kind":"Secret","name":"tls","what":"NewRoot","root":"B","at":"2030-01-01T01:00:00+01:00","noticed":"2030-01-01T00:00:00.5Z"}]}`)
	f.Add(`{"seen":[null,{"kind":"ConfigMap","name":"roots"},{"kind":"ConfigMap","name":"roots","ends":"2030-01-02T00:00:00Z"}],"owed":[{}]}`)
	f.Add("null")
	mounts := []mounted{holding(tls, "leaf", "A"), holding(bundle, ""), holding(podIssuer, "", "A", "ended")}
	pass := func(t *testing.T, text string) (stored string, changes []change) {
		rec, changes := recordIn(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy}},
			Data:       map[string]string{recordKey: text},
		}).compare(mounts, t0)
		for _, c := range changes {
			rec = rec.owing(c, t0, t0, t0)
		}
		encoded, err := json.Marshal(rec)
		if err != nil {
			t.Fatalf("%q cannot be stored again: %v", text, err)
		}
		return string(encoded), changes
	}
	f.Fuzz(func(t *testing.T, text string) {
		once, _ := pass(t, text)
		if twice, changes := pass(t, once); twice != once || len(changes) > 0 {
			t.Errorf("%q is stored as %q, and then as %q", text, once, twice)
		}
	})
}
