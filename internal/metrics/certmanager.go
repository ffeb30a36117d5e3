package metrics

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/schedule"
)

// The names, labels and types are cert-manager's, for its dashboards and alerts.
var (
	certificateLabels = []string{"name", "namespace", "issuer_name", "issuer_kind", "issuer_group"}

	expiration = describe("certmanager_certificate_expiration_timestamp_seconds", "When the certificate expires, or 0.", certificateLabels...)
	notAfter   = describe("certmanager_certificate_not_after_timestamp_seconds", "When the certificate expires, or 0.", certificateLabels...)
	notBefore  = describe("certmanager_certificate_not_before_timestamp_seconds", "When the certificate became valid, or 0.", certificateLabels...)
	renewal    = describe("certmanager_certificate_renewal_timestamp_seconds", "When the certificate is due for renewal, or 0.", certificateLabels...)

	certificateReady   = describeReady("certmanager_certificate_ready_status", certificateLabels...)
	issuerReady        = describeReady("certmanager_issuer_ready_status", "name", "namespace")
	clusterIssuerReady = describeReady("certmanager_clusterissuer_ready_status", "name")

	syncCalls  = describe("certmanager_controller_sync_call_count", "Passes that a controller has made.", "controller")
	syncErrors = describe("certmanager_controller_sync_error_count", "Passes that ended in an error.", "controller")

	clockCounter = describe("certmanager_clock_time_seconds", "The time, as a counter.")
	clockGauge   = describe("certmanager_clock_time_seconds_gauge", "The time.")
)

func describeReady(name string, labels ...string) *prometheus.Desc {
	return describe(name, "1 for the status that the Ready condition has, 0 for the other two.", slices.Concat(labels, []string{"condition"})...)
}

// collectCertManager reports what cert-manager would, if it ran.
func (c *collector) collectCertManager(ctx context.Context, p page) error {
	now := float64(time.Now().Unix())
	p.counter(clockCounter, now)
	p.gauge(clockGauge, now)
	for controller, passes := range c.Cluster.Activity.Passes() {
		p.counter(syncCalls, float64(passes.Total), controller)
		p.counter(syncErrors, float64(passes.Failed), controller)
	}

	var certificates cmapi.CertificateList
	var issuers cmapi.IssuerList
	var clusterIssuers cmapi.ClusterIssuerList
	err := errors.Join(
		c.Cluster.List(ctx, &certificates, client.UnsafeDisableDeepCopy),
		c.Cluster.List(ctx, &issuers, client.UnsafeDisableDeepCopy),
		c.Cluster.List(ctx, &clusterIssuers, client.UnsafeDisableDeepCopy))
	earlyEnds := c.EarlyEnds.all()
	for i := range certificates.Items {
		crt := &certificates.Items[i]
		p.certificate(crt)
		if crt.Status.NotAfter != nil {
			end := schedule.Earliest(crt.Status.NotAfter.Time, earlyEnds[client.ObjectKeyFromObject(crt)])
			p.instant(chainExpiry, end, crt.Namespace, crt.Name)
		}
		p.rotationOf(crt)
	}
	for _, issuer := range issuers.Items {
		p.ready(issuerReady, issuerStatus(issuer.Status), issuer.Name, issuer.Namespace)
	}
	for _, issuer := range clusterIssuers.Items {
		p.ready(clusterIssuerReady, issuerStatus(issuer.Status), issuer.Name)
	}
	return err
}

func (p page) certificate(crt *cmapi.Certificate) {
	ref := crt.Spec.IssuerRef
	labels := []string{crt.Name, crt.Namespace, ref.Name, ref.Kind, ref.Group}
	p.gauge(expiration, seconds(crt.Status.NotAfter), labels...)
	p.gauge(notAfter, seconds(crt.Status.NotAfter), labels...)
	p.gauge(notBefore, seconds(crt.Status.NotBefore), labels...)
	p.gauge(renewal, seconds(crt.Status.RenewalTime), labels...)
	status := certstatus.Condition(crt, cmapi.CertificateConditionReady).Status
	p.ready(certificateReady, cmp.Or(status, cmmeta.ConditionUnknown), labels...)
}

func (p page) ready(desc *prometheus.Desc, status cmmeta.ConditionStatus, labels ...string) {
	for _, possible := range []cmmeta.ConditionStatus{cmmeta.ConditionTrue, cmmeta.ConditionFalse, cmmeta.ConditionUnknown} {
		p.flag(desc, status == possible, append(slices.Clip(labels), string(possible))...)
	}
}

func issuerStatus(status cmapi.IssuerStatus) cmmeta.ConditionStatus {
	for _, condition := range status.Conditions {
		if condition.Type == cmapi.IssuerConditionReady {
			return condition.Status
		}
	}
	return cmmeta.ConditionUnknown
}

func seconds(t *metav1.Time) float64 {
	if t == nil {
		return 0
	}
	return float64(t.Unix())
}
