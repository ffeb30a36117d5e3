// Package metrics defines all of certlet's metrics, and reports them to
// Prometheus. A scrape reads memory only, so a deleted object leaves no series.
package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/published"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/workload"
)

// cacheWait bounds a scrape's wait for caches that are still filling.
const cacheWait = 5 * time.Second

// Options hold what the metrics are read from.
type Options struct {
	Cluster *kube.Cluster
	Mode    kube.Mode
	// CAEnds tells when each `ca` issuer's chain ends. A key with no namespace is a ClusterIssuer's.
	CAEnds *Expiries
	// EarlyEnds tells when a Certificate's chain ends, if its leaf outlives it.
	EarlyEnds *Expiries
	// Targets lists the targets that ask for a bundle.
	Targets func() []target.State
	// Published lists the ConfigMaps that cluster issuers publish their roots in.
	Published func() []published.State
	// Workloads lists the workloads that ask for restarts. It is nil while those are off.
	Workloads func() []workload.State
}

// Setup adds the metrics, and those of imports, to the ones that mgr serves.
func Setup(mgr manager.Manager, options Options, imports prometheus.Collector) error {
	return errors.Join(
		metrics.Registry.Register(&collector{Options: options, elected: mgr.Elected(), log: mgr.GetLogger().WithName("metrics")}),
		metrics.Registry.Register(imports),
	)
}

// collector is silent on a standby, so that a sum over replicas counts each object once.
type collector struct {
	Options
	elected <-chan struct{}
	log     logr.Logger
}

// Describe names nothing, which makes this an unchecked collector: its series
// come and go with the mode.
func (*collector) Describe(chan<- *prometheus.Desc) {}

// Collect leaves out what it cannot read, since an error would fail the whole scrape.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	if !kube.Closed(c.elected) || !kube.Known(c.Mode) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), cacheWait)
	defer cancel()
	standalone := c.Mode.Standalone()
	err := c.collectOwn(ctx, out, standalone)
	if standalone {
		err = errors.Join(err, c.collectCertManager(ctx, out))
	}
	if err != nil {
		c.log.Error(err, "some metrics are left out")
	}
}

// page takes the series of one scrape.
type page chan<- prometheus.Metric

func (p page) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	p <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (p page) counter(desc *prometheus.Desc, value float64, labels ...string) {
	p <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
}

func (p page) flag(desc *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	p.gauge(desc, value, labels...)
}

// instant reports a time in Unix seconds. The zero time has no series.
func (p page) instant(desc *prometheus.Desc, t time.Time, labels ...string) {
	if !t.IsZero() {
		p.gauge(desc, float64(t.Unix()), labels...)
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}
