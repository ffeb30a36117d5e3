package metrics

import (
	"maps"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
)

func TestImportsShowOnlyWhatIsKnown(t *testing.T) {
	imports, registry := new(Imports), prometheus.NewPedanticRegistry()
	registry.MustRegister(imports)
	wantSeries := func(want map[string]float64) {
		t.Helper()
		families, err := registry.Gather()
		got := map[string]float64{}
		for _, family := range families {
			got[family.GetName()] = family.GetMetric()[0].GetGauge().GetValue()
		}
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("got %v (%v), want %v", got, err, want)
		}
	}
	key := client.ObjectKey{Namespace: "shop", Name: "web"}

	imports.Set(key, certletv1.CertificateImportStatus{}, time.Time{})
	wantSeries(map[string]float64{"certlet_import_ready": 0})

	ready := []metav1.Condition{{Type: certletv1.ConditionReady, Status: metav1.ConditionTrue}}
	imports.Set(key, certletv1.CertificateImportStatus{Conditions: ready, NotAfter: new(metav1.Unix(2000, 0))}, time.Unix(1000, 0))
	wantSeries(map[string]float64{
		"certlet_import_ready": 1, "certlet_import_expiration_timestamp_seconds": 2000, "certlet_import_last_poll_timestamp_seconds": 1000,
	})

	imports.Forget(key)
	wantSeries(nil)
}
