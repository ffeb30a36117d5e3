package certimport

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
)

var (
	importLabels = []string{"namespace", "name"}

	expirationDesc = prometheus.NewDesc("certlet_import_expiration_timestamp_seconds",
		"When the certificate in a CertificateImport's Secret expires.", importLabels, nil)
	readyDesc = prometheus.NewDesc("certlet_import_ready",
		"1 if a CertificateImport is Ready, else 0.", importLabels, nil)
	lastPollDesc = prometheus.NewDesc("certlet_import_last_poll_timestamp_seconds",
		"When a CertificateImport's Secret was last found, or made, equal to its source.", importLabels, nil)
)

// collector reports each import as of its last pass, so a scrape reads nothing and a
// standby reports nothing.
type collector struct {
	mu      sync.Mutex
	samples map[client.ObjectKey]sample
}

// sample is one import. A time that is not known is zero, and has no series.
type sample struct {
	ready            float64
	notAfter, polled time.Time
}

func newCollector() *collector { return &collector{samples: map[client.ObjectKey]sample{}} }

func (c *collector) observe(key client.ObjectKey, status certletv1.CertificateImportStatus, polled time.Time) {
	s := sample{polled: polled}
	if meta.IsStatusConditionTrue(status.Conditions, certletv1.ConditionReady) {
		s.ready = 1
	}
	if status.NotAfter != nil {
		s.notAfter = status.NotAfter.Time
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.samples[key] = s
}

func (c *collector) forget(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.samples, key)
}

// Describe implements prometheus.Collector.
func (c *collector) Describe(out chan<- *prometheus.Desc) {
	out <- expirationDesc
	out <- readyDesc
	out <- lastPollDesc
}

// Collect implements prometheus.Collector.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, s := range c.samples {
		out <- prometheus.MustNewConstMetric(readyDesc, prometheus.GaugeValue, s.ready, key.Namespace, key.Name)
		for desc, t := range map[*prometheus.Desc]time.Time{expirationDesc: s.notAfter, lastPollDesc: s.polled} {
			if !t.IsZero() {
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(t.Unix()), key.Namespace, key.Name)
			}
		}
	}
}
