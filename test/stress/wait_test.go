//go:build stress

package stress

import (
	"errors"
	"os"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

func wantOutput(t *testing.T, result harness.Result, code int, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if result.Code != code || !strings.Contains(result.Stderr, part) {
			t.Errorf("want exit code %d and %q: %s", code, part, result)
		}
	}
}

// withLeaf makes a cluster issuer of the namespace's name, and the Certificate "leaf" under it.
func withLeaf(t *testing.T, c *harness.Cluster, namespace string, spec certletv1.IssuerSpec) {
	t.Helper()
	leaf := harness.NewCertificate(namespace, "leaf")
	leaf.Spec.IssuerRef = clusterIssuerRef(namespace)
	c.Create(t, &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Spec: spec}, leaf)
	c.WaitReady(t, namespace, "leaf")
	harness.Await(t, c, "", namespace, func(issuer *certletv1.CertletClusterIssuer) error {
		_, err := harness.ParseCertificates(issuer.Status.CABundle)
		return err
	})
}

func waitNamesWhomItLeavesBehind(t *testing.T, c *harness.Cluster, namespace string) {
	withLeaf(t, c, namespace, certletv1.IssuerSpec{})
	harness.Update(t, c, namespace, "leaf", func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = "typo" })
	harness.Await(t, c, namespace, "leaf", func(crt *cmapi.Certificate) error {
		if harness.Ready(crt) == nil || crt.Status.Conditions[0].ObservedGeneration != crt.Generation {
			return errors.New("the edit has not been seen")
		}
		return nil
	})
	wantOutput(t, c.CLI(t, "rotate", namespace, "--wait"), 1, "its Switch step went on without Secret/"+namespace+"/leaf")
}

func interruptedWaitSaysThatTheWorkGoesOn(t *testing.T, c *harness.Cluster, namespace string) {
	withLeaf(t, c, namespace, certletv1.IssuerSpec{Overlap: &metav1.Duration{Duration: year}})
	command := harness.StartProcess(t, c.Command(harness.Binary(t), "rotate", namespace, "--wait", "--timeout=0"), c.WriteFile(t, "rotate.log", nil))
	command.Await(t, "the Trust step", func() error {
		if !strings.Contains(command.Log(), "Trust: root") {
			return errors.New("it has not been shown")
		}
		return nil
	})
	command.Signal(os.Interrupt)
	wantOutput(t, harness.Result{Code: command.Wait(t), Stderr: command.Log()}, 1, "interrupted, but the work goes on")
	wantOutput(t, c.CLI(t, "rotate", namespace, "--wait", "--timeout=1s"), 1, "gave up after 1s (--timeout)")
}

func TestCommandsSayThatNoControllerIsThere(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--trust-settle=2s"}})
	namespace := c.Namespace(t)
	withLeaf(t, c, namespace, certletv1.IssuerSpec{})
	c.Certlet.Stop(t)

	const down = "certlet is not running: Deployment certlet/certlet has no pod available"
	wantOutput(t, c.CLI(t, "renew", "leaf", "--namespace", namespace), 0, "Warning: "+down)
	wantOutput(t, c.CLI(t, "rotate", namespace), 0, "Warning: "+down)
	wantOutput(t, c.CLI(t, "ca", "request", namespace), 1, "certlet has not made a key ("+down)

	// A controller outside the cluster that holds no Lease cannot be found, and does the work all the same.
	c.RunCertlet(t, "--trust-settle=2s", "--leader-elect=false")
	wantOutput(t, c.CLI(t, "renew", "leaf", "--namespace", namespace, "--wait"), 0, "Done: renewed")
}
