//go:build cluster

package cluster

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/test/harness"
)

// certlet was down while the certificate of a webhook for all pods expired, so
// now its own pod cannot be created. The way out is that of docs/guides/runbooks.md.
func TestRunOnceRescuesTheCluster(t *testing.T) {
	installChart(t)
	operator := operator{newNamespace(t)}
	cluster.Apply(t, operator.namespace, testdata(t, "selfsigned.yaml"))
	cluster.WaitReady(t, operator.namespace, "tls")
	scaleCertlet(t, 0)
	awaitNoCertletPod(t)

	// No Certificate may last less than an hour, so the expiry is planted.
	expired := harness.Sign(t, nil, &x509.Certificate{
		DNSNames:  []string{"webhook." + operator.namespace + ".svc"},
		NotBefore: time.Now().Add(-91 * 24 * time.Hour),
		NotAfter:  time.Now().Add(-24 * time.Hour),
	})
	harness.Update(t, cluster, operator.namespace, "tls", func(secret *corev1.Secret) {
		secret.Data = map[string][]byte{"tls.crt": expired.CertPEM, "tls.key": expired.KeyPEM, "ca.crt": expired.CertPEM}
	})
	operator.startPods(t)
	cluster.Apply(t, operator.namespace, strings.ReplaceAll(testdata(t, "pod-webhook.yaml"), "$CA_BUNDLE", base64.StdEncoding.EncodeToString(expired.CertPEM)))
	harness.Eventually(t, "new pods to be refused", func() error {
		if result := cluster.Kubectl(t, "run", "probe", "--image", operatorImage, "--namespace", operator.namespace, "--dry-run=server"); !strings.Contains(result.Stderr, "expired") {
			return fmt.Errorf("got %s", result)
		}
		return nil
	})
	scaleCertlet(t, 1)
	harness.Await(t, cluster, "certlet", "certlet", func(d *appsv1.Deployment) error {
		for _, condition := range d.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && strings.Contains(condition.Message, "expired") {
				return nil
			}
		}
		return fmt.Errorf("want its pod refused, got %+v", d.Status)
	})

	cluster.CLI(t, "run", "--once").Must(t)
	operator.workload().syncMounts(t)
	harness.Within(t, 2*mountLag+harness.Patience, "certlet's pod to be admitted", func() error {
		if status := harness.Get[appsv1.Deployment](t, cluster, "certlet", "certlet").Status; status.ReadyReplicas != 1 {
			return fmt.Errorf("got %+v", status)
		}
		return nil
	})
}
