//go:build gateway

package gateway

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/test/harness"
)

var notFoundReads = regexp.MustCompile(`(?m)^rest_client_requests_total\{code="404",.*method="GET"\} .*$`)

// wantNoSearch fails t if certlet keeps asking the API server for something that is not there.
func wantNoSearch(t *testing.T, certlet *harness.Certlet) {
	t.Helper()
	page := certlet.Metrics(t)
	if !strings.Contains(page, "\nrest_client_requests_total{") {
		t.Fatal("certlet's metrics do not count its requests")
	}
	before := notFoundReads.FindString(page)
	// A watch that waits for its kind asks every three seconds.
	harness.Consistently(t, 4*time.Second, "certlet asks for no absent kind", func() error {
		if now := notFoundReads.FindString(certlet.Metrics(t)); now != before {
			return fmt.Errorf("%q became %q", before, now)
		}
		return nil
	})
}

func TestCRDsComeAndGo(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{NoControllers: true})
	namespace := cluster.Namespace(t)
	cluster.CreateCAIssuer(t, namespace, harness.NewCA(t, "shop", 365*24*time.Hour))
	wantNoSearch(t, cluster.Certlet)

	cluster.InstallGatewayAPI(t, "gateways")
	cluster.Apply(t, namespace, gatewayAdmitting("from: Same", asking, https("a", "web")))
	awaitControlled(t, cluster, namespace, "web", "Gateway")
	wantNoSearch(t, cluster.Certlet)

	cluster.InstallGatewayAPI(t, "listenersets")
	cluster.Apply(t, namespace, listenerSet(namespace, "", https("b", "team")))
	awaitControlled(t, cluster, namespace, "team", "ListenerSet")

	before := notFoundReads.FindString(cluster.Certlet.Metrics(t))
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "listenersets.gateway.networking.k8s.io"}}
	cluster.Delete(t, crd)
	cluster.WaitGone(t, crd)
	// After several tries, a watch that logs its failures has surely done so.
	for range 3 {
		harness.Eventually(t, "certlet to miss the CRD", func() error {
			now := notFoundReads.FindString(cluster.Certlet.Metrics(t))
			if now == before {
				return fmt.Errorf("still %q", now)
			}
			before = now
			return nil
		})
	}
	cluster.InstallGatewayAPI(t, "listenersets")
	cluster.Apply(t, namespace, listenerSet(namespace, "", https("c", "again")))
	awaitControlled(t, cluster, namespace, "again", "ListenerSet")

	for line := range strings.Lines(cluster.Certlet.Log()) {
		if strings.Contains(strings.ToLower(line), `"level":"error"`) {
			t.Errorf("certlet logged %s", line)
		}
	}
}

func TestOnceAndInSomeNamespaces(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	infra, team, stray, unserved := cluster.Namespace(t), cluster.Namespace(t), cluster.Namespace(t), cluster.Namespace(t)
	cluster.Install(t, "--mode=standalone", "--namespaces="+strings.Join([]string{infra, team, stray}, ","))
	for _, namespace := range []string{infra, team, stray} {
		cluster.Apply(t, namespace, "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: issuer}, spec: {selfSigned: {}}}")
	}

	cluster.InstallGatewayAPI(t, "gateways")
	cluster.Apply(t, infra, gatewayAdmitting("from: Selector, selector: {matchLabels: {edge: welcome}}", asking, https("a", "web")))
	cluster.Apply(t, unserved, gatewayAdmitting("from: All", asking, https("a", "web")))
	certlet := cluster.NewCertlet(t, "--once")
	certlet.Launch(t)
	if code := certlet.Process.Wait(t); code != 0 {
		t.Fatalf("run --once exited with code %d", code)
	}
	harness.Get[corev1.Secret](t, cluster, infra, "web")

	cluster.InstallGatewayAPI(t, "listenersets")
	cluster.Apply(t, team, listenerSet(infra, "", https("b", "web")))
	cluster.Apply(t, stray, listenerSet(unserved, "", https("c", "web")))
	certlet.Args = nil
	certlet.Start(t)
	cluster.WaitEvent(t, "ListenerSet", team, "team", "Warning NotAllowed", "does not select namespace")
	cluster.WaitEvent(t, "ListenerSet", stray, "team", "Warning NamespaceNotServed", unserved)
	for _, namespace := range []string{team, stray, unserved} {
		harness.Must(t, cluster.CertletWrites(t).To("certificates", namespace, "web").AtMost(0))
	}

	harness.Update(t, cluster, "", team, func(namespace *corev1.Namespace) { namespace.Labels["edge"] = "welcome" })
	awaitControlled(t, cluster, team, "web", "ListenerSet")
	cluster.Apply(t, stray, listenerSet(unserved, asking, https("c", "web")))
	awaitControlled(t, cluster, stray, "web", "ListenerSet")
}
