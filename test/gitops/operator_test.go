package gitops

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/certlet/certlet/test/harness"
)

func TestOperatorStaysInSyncThroughARenewal(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{RunArgs: []string{"--trust-settle=1s"}})
	flux, namespace := newFlux(cluster), cluster.Namespace(t)
	server := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Service: "server", Secret: "operator-tls"})
	chart := filepath.Join(harness.Root(), "test", "testdata", "charts", "operator")
	operator := harness.Decode(t, cluster.Helm(t, "template", "operator", chart, "--namespace="+namespace, fmt.Sprint("--set=port=", server.Port)).Must(t))

	flux.sync(t, operator)
	harness.Eventually(t, "the webhook to answer", server.Call)
	calls := harness.KeepCalling(t, 20*time.Millisecond, server.Call)
	first := harness.Leaf(t, cluster.WaitReady(t, namespace, "operator-tls"))
	cluster.CLI(t, "renew", "operator-tls", "--namespace="+namespace).Must(t)
	harness.Eventually(t, "the new certificate to be served", func() error {
		wantWritten(t, flux.sync(t, operator))
		served, err := server.Served()
		if err == nil && served.Equal(first) {
			return errors.New("it is the old one")
		}
		return err
	})

	crd := only(t, operator, "CustomResourceDefinition")
	cluster.Kubectl(t, "wait", "crd/"+crd.GetName(), "--for=jsonpath={.spec.conversion.webhook.clientConfig.caBundle}", "--timeout=2m").Must(t)
	unstructured.RemoveNestedField(crd.Object, "spec", "conversion")
	crd.SetAnnotations(nil)
	wantWritten(t, flux.sync(t, operator), "CustomResourceDefinition/"+crd.GetName())
	wantWritten(t, flux.sync(t, operator))
	calls.WantNoFailures(t)
}
