package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
)

var (
	importExpiry   = describe("certlet_import_expiration_timestamp_seconds", "When the certificate in a CertificateImport's Secret expires.", "namespace", "name")
	importReady    = describe("certlet_import_ready", "1 if a CertificateImport is Ready, else 0.", "namespace", "name")
	importLastPoll = describe("certlet_import_last_poll_timestamp_seconds", "When a CertificateImport's Secret was last found, or made, equal to its source.", "namespace", "name")
)

// Imports reports each CertificateImport as of its last pass, since no status shows the time
// of a poll. A standby makes no pass, and so reports nothing. The zero value is ready to use.
type Imports struct {
	mu      sync.Mutex
	samples map[client.ObjectKey]importSample
}

// importSample is one import. A time that is not known is zero, and has no series.
type importSample struct {
	ready            bool
	notAfter, polled time.Time
}

// Set records an import's status, and the time of its last good poll.
func (m *Imports) Set(key client.ObjectKey, status certletv1.CertificateImportStatus, polled time.Time) {
	s := importSample{ready: meta.IsStatusConditionTrue(status.Conditions, certletv1.ConditionReady), polled: polled}
	if status.NotAfter != nil {
		s.notAfter = status.NotAfter.Time
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.samples == nil {
		m.samples = map[client.ObjectKey]importSample{}
	}
	m.samples[key] = s
}

// Forget drops the series of an import that is gone.
func (m *Imports) Forget(key client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.samples, key)
}

// Describe implements prometheus.Collector.
func (*Imports) Describe(out chan<- *prometheus.Desc) {
	out <- importExpiry
	out <- importReady
	out <- importLastPoll
}

// Collect implements prometheus.Collector.
func (m *Imports) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := page(out)
	for key, s := range m.samples {
		p.flag(importReady, s.ready, key.Namespace, key.Name)
		p.instant(importExpiry, s.notAfter, key.Namespace, key.Name)
		p.instant(importLastPoll, s.polled, key.Namespace, key.Name)
	}
}
