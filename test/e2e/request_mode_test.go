package e2e

import (
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"github.com/certlet/certlet/test/harness"
)

// leaveWorkUndone checks that a certlet that has stood down leaves requests,
// Ingresses and metrics to cert-manager. The result checks that it has caught
// up after taking over.
func leaveWorkUndone(t *testing.T, cluster *harness.Cluster) (wantCaughtUp func()) {
	t.Helper()
	namespace := cluster.Namespace(t)
	issuer := selfSignedIssuerRef(t, cluster, namespace)
	open, key := harness.NewRequest(t, namespace, "open", issuer)
	denied, _ := harness.NewRequest(t, namespace, "denied", issuer)
	own, _ := harness.NewRequest(t, namespace, "own", defaultIssuerRef)
	cluster.Create(t, key, open, denied, own)
	applyIngress(t, cluster, namespace, "cert-manager.io/issuer: self-signed", "{secretName: web, hosts: [shop.test]}")
	cluster.DecideRequest(t, namespace, denied.Name, cmapi.CertificateRequestConditionDenied)
	cluster.DecideRequest(t, namespace, own.Name, cmapi.CertificateRequestConditionDenied)

	awaitAnswer(t, cluster, own, "Denied", "") // no other program answers for certlet's issuers
	awaitMetrics(t, cluster.Certlet, "certlet_standalone 0\n")
	awaitNoMetrics(t, cluster.Certlet, "certmanager_")
	harness.Consistently(t, time.Second, "certlet leaves the rest alone", func() error {
		return cluster.CertletWrites(t).In(namespace).Where(func(w harness.Write) bool { return w.Name != own.Name }).AtMost(0)
	})
	return func() {
		t.Helper()
		awaitSigned(t, cluster, open)
		awaitAnswer(t, cluster, denied, "Denied", "")
		awaitHosts(t, cluster, namespace, "web", "shop.test")
		awaitMetrics(t, cluster.Certlet, "certmanager_certificate_ready_status{")
	}
}
