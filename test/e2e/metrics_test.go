package e2e

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// awaitMetrics waits until each of the texts starts a line of the page.
func awaitMetrics(t *testing.T, certlet *harness.Certlet, texts ...string) {
	t.Helper()
	harness.Eventually(t, "the metrics", func() error {
		page := certlet.Metrics(t)
		for _, text := range texts {
			if !strings.Contains(page, "\n"+text) {
				return fmt.Errorf("they lack %q", text)
			}
		}
		return nil
	})
}

func awaitNoMetrics(t *testing.T, certlet *harness.Certlet, part string) {
	t.Helper()
	harness.Eventually(t, "no series to have "+part, func() error {
		for line := range strings.Lines(certlet.Metrics(t)) {
			if strings.Contains(line, part) {
				return fmt.Errorf("there is %s", line)
			}
		}
		return nil
	})
}

func timestampSample(series string, at time.Time) string {
	return fmt.Sprintln(series, float64(at.Unix()))
}

func TestMetricsHaveCertManagersNames(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, `{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: $NAMESPACE}, spec: {ca: {secretName: missing}}}`)
	good := serviceCertificate(namespace, "good", selfSignedIssuerRef(t, cluster, namespace))
	stuck := serviceCertificate(namespace, "stuck", cmmeta.IssuerReference{Group: "cert-manager.io", Kind: "ClusterIssuer", Name: namespace})
	cluster.Create(t, good, stuck)
	leaf := harness.Leaf(t, cluster.WaitReady(t, namespace, "good"))

	ofGood := fmt.Sprintf(`issuer_group="",issuer_kind="",issuer_name="self-signed",name="good",namespace=%q}`, namespace)
	ofStuck := fmt.Sprintf(`issuer_group="cert-manager.io",issuer_kind="ClusterIssuer",issuer_name=%[1]q,name="stuck",namespace=%[1]q}`, namespace)
	awaitMetrics(t, cluster.Certlet,
		timestampSample("certmanager_certificate_expiration_timestamp_seconds{"+ofGood, leaf.NotAfter),
		timestampSample("certmanager_certificate_not_after_timestamp_seconds{"+ofGood, leaf.NotAfter),
		timestampSample("certmanager_certificate_not_before_timestamp_seconds{"+ofGood, leaf.NotBefore),
		timestampSample("certmanager_certificate_renewal_timestamp_seconds{"+ofGood, leaf.NotAfter.Add(-30*24*time.Hour)),
		"certmanager_certificate_expiration_timestamp_seconds{"+ofStuck+" 0\n",
		`certmanager_certificate_ready_status{condition="True",`+ofGood+" 1\n",
		`certmanager_certificate_ready_status{condition="False",`+ofGood+" 0\n",
		`certmanager_certificate_ready_status{condition="Unknown",`+ofGood+" 0\n",
		`certmanager_certificate_ready_status{condition="False",`+ofStuck+" 1\n",
		fmt.Sprintf(`certmanager_issuer_ready_status{condition="True",name="self-signed",namespace=%q} 1`, namespace),
		fmt.Sprintf(`certmanager_clusterissuer_ready_status{condition="False",name=%q} 1`, namespace),
		`certmanager_controller_sync_call_count{controller="certificate"} `,
		`certmanager_controller_sync_error_count{controller="certificate"} `,
		"certmanager_clock_time_seconds ", "certmanager_clock_time_seconds_gauge ", "certlet_standalone 1\n")

	cluster.Delete(t, good)
	awaitNoMetrics(t, cluster.Certlet, ofGood)
}

func TestMetricsOfCAs(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	// An alert must not clear when the CA that it is about expires.
	expired := harness.Sign(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "corp"}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(-time.Hour),
	})
	cluster.Create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "ca"}, Data: expired.Data()})
	issuers := cluster.Apply(t, namespace, `
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: ca}}}
---
{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: own}}`)
	ofCA, ofOwn := fmt.Sprintf(`{kind="Issuer",name="ca",namespace=%q}`, namespace), fmt.Sprintf(`{kind="CertletIssuer",name="own",namespace=%q}`, namespace)
	awaitMetrics(t, cluster.Certlet, "certlet_issuer_ready"+ofOwn+" 1\n", "certlet_issuer_rotating"+ofOwn+" 0\n",
		timestampSample("certlet_ca_expiration_timestamp_seconds"+ofCA, expired.Certificate.NotAfter))

	renewed := harness.NewCA(t, "corp", time.Hour)
	harness.Update(t, cluster, namespace, "ca", func(secret *corev1.Secret) { secret.Data = renewed.Data() })
	roots, err := harness.ParseCertificates(harness.Get[certletv1.CertletIssuer](t, cluster, namespace, "own").Status.CABundle)
	harness.Must(t, err)
	awaitMetrics(t, cluster.Certlet,
		timestampSample("certlet_ca_expiration_timestamp_seconds"+ofCA, renewed.Certificate.NotAfter),
		timestampSample("certlet_ca_expiration_timestamp_seconds"+ofOwn, roots[0].NotAfter))

	cluster.Delete(t, issuers[0], issuers[1])
	awaitNoMetrics(t, cluster.Certlet, namespace)
}

func TestMetricsOfTargets(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	trust := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "trust", Annotations: map[string]string{certletv1.InjectAnnotation: "app"}}}
	cluster.Create(t, trust)
	labels := fmt.Sprintf(`{kind="ConfigMap",name="trust",namespace=%q}`, namespace)
	awaitMetrics(t, cluster.Certlet, "certlet_target_in_sync"+labels+" 0\n")

	cluster.Create(t, serviceCertificate(namespace, "app", selfSignedIssuerRef(t, cluster, namespace)))
	notAfter := harness.Await[cmapi.Certificate](t, cluster, namespace, "app", harness.Ready).Status.NotAfter
	awaitMetrics(t, cluster.Certlet, "certlet_target_in_sync"+labels+" 1\n", timestampSample("certlet_bundle_expiration_timestamp_seconds"+labels, notAfter.Time))
	cluster.Delete(t, trust)
	awaitNoMetrics(t, cluster.Certlet, labels)
}

func TestMetricsOfPublishedConfigMaps(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	foreign := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "roots"}}
	cluster.Create(t, foreign)
	issuer := cluster.CreatePublisher(t, namespace, certletv1.Publish{ConfigMap: "roots", NamespaceSelector: harness.SelectorOf(namespace)})
	series := fmt.Sprintf(`certlet_published_in_sync{issuer=%[1]q,name="roots",namespace=%[1]q}`, namespace)
	awaitMetrics(t, cluster.Certlet, series+" 0\n")

	cluster.Delete(t, foreign)
	awaitMetrics(t, cluster.Certlet, series+" 1\n")
	cluster.Delete(t, issuer)
	awaitNoMetrics(t, cluster.Certlet, series)
}

func TestMetricsComeFromTheLeaderOnly(t *testing.T) {
	t.Parallel()
	cluster := requestCluster(t)
	awaitMetrics(t, cluster.Certlet, "certlet_standalone 1\n")
	follower := cluster.RunCertlet(t, cluster.Certlet.Args...)
	awaitMetrics(t, follower, "go_goroutines ")
	harness.Consistently(t, time.Second, "a follower reports no object", func() error {
		if page := follower.Metrics(t); strings.Contains(page, "\ncertlet_") || strings.Contains(page, "\ncertmanager_") {
			return fmt.Errorf("its page is:\n%s", page)
		}
		return nil
	})
}
