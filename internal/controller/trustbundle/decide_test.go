package trustbundle

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

func TestTheDefaultsOutlastTheKubeletsCache(t *testing.T) {
	for _, c := range []struct {
		overlap      *metav1.Duration
		settle, want time.Duration
	}{
		{nil, 3 * time.Minute, 390 * time.Second},
		{&metav1.Duration{Duration: time.Hour}, 5 * time.Minute, 390 * time.Second},
		{nil, 2 * time.Minute, 0},
		{&metav1.Duration{}, 3 * time.Minute, 0},
	} {
		if got := loadTime(&certletv1.CertletClusterIssuer{Spec: certletv1.IssuerSpec{Overlap: c.overlap}}, c.settle); got != c.want {
			t.Errorf("overlap %v, settle %s: got %s, want %s", c.overlap, c.settle, got, c.want)
		}
	}
}
