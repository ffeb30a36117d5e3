//go:build cluster

package cluster

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// mountLag is the longest that a kubelet takes to update a mounted Secret, with a margin.
const mountLag = 100 * time.Second

// An operator is the sample operator's pods, and the webhook that calls them.
// Its Service and Deployment are named "webhook", its Secret and Certificate
// "tls", and its webhook configuration as its namespace.
type operator struct{ namespace string }

// newNamespace returns a namespace that is deleted when t ends.
func newNamespace(t *testing.T) string {
	t.Helper()
	name := cluster.Namespace(t)
	t.Cleanup(func() {
		showPods(t, name)
		cluster.Delete(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	})
	return name
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	harness.Must(t, err)
	return string(text)
}

// startAnnotatedOperator starts an operator that gets its TLS from one annotation.
func startAnnotatedOperator(t *testing.T) operator {
	t.Helper()
	o := operator{newNamespace(t)}
	o.start(t, map[string]string{certletv1.ServingSecretAnnotation: "tls"})
	return o
}

// startSelfSignedOperator starts an operator that ships cert-manager's manifests.
func startSelfSignedOperator(t *testing.T, traits ...trait) operator {
	t.Helper()
	o := operator{newNamespace(t)}
	cluster.Apply(t, o.namespace, testdata(t, "selfsigned.yaml"))
	o.start(t, map[string]string{"cert-manager.io/inject-ca-from": o.namespace + "/tls"}, traits...)
	return o
}

func (o operator) start(t *testing.T, annotations map[string]string, traits ...trait) {
	t.Helper()
	configuration := harness.Decode(t, strings.ReplaceAll(testdata(t, "configmap-webhook.yaml"), "$NAMESPACE", o.namespace))[0]
	configuration.SetAnnotations(annotations)
	cluster.ApplyObjects(t, o.namespace, configuration)
	o.startPods(t, traits...)
	harness.Eventually(t, "the operator's first admission", o.call)
}

func (o operator) startPods(t *testing.T, traits ...trait) {
	t.Helper()
	service, deployment := loadServer(t, "operator.yaml", o.namespace, traits...)
	cluster.Create(t, service, deployment)
	awaitRollout(t, o.namespace, "webhook")
}

func (o operator) workload() workload { return workload{o.namespace, "webhook"} }

// served makes the API server call the webhook, and returns the serial number
// of the certificate that the pod which answered has.
func (o operator) served() (string, error) {
	probe := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: "probe", Labels: map[string]string{harness.CallLabel: "webhook"}},
	}
	if err := cluster.Client.Create(context.Background(), probe, client.DryRunAll); err != nil {
		return "", err
	}
	if probe.Data["serial"] == "" {
		return "", harness.ErrNotCalled
	}
	return probe.Data["serial"], nil
}

func (o operator) call() error {
	_, err := o.served()
	return err
}

func (o operator) route() route { return route{"the API server to " + o.namespace, o.call} }

func (o operator) keepCalling(t *testing.T) *harness.Caller {
	t.Helper()
	return harness.KeepCalling(t, 100*time.Millisecond, o.call)
}

func (o operator) secret(t *testing.T) *corev1.Secret {
	t.Helper()
	return harness.Get[corev1.Secret](t, cluster, o.namespace, "tls")
}

// roots returns the certificates in the webhook's caBundle.
func (o operator) roots(t *testing.T) []*x509.Certificate {
	t.Helper()
	configuration := harness.Get[admissionregistrationv1.MutatingWebhookConfiguration](t, cluster, "", o.namespace)
	roots, err := harness.ParseCertificates(configuration.Webhooks[0].ClientConfig.CABundle)
	harness.Must(t, err)
	return roots
}

// awaitDropped waits until root has left the webhook's caBundle.
func (o operator) awaitDropped(t *testing.T, root *x509.Certificate) {
	t.Helper()
	harness.Within(t, mountLag+harness.Patience, "the old root to be dropped", func() error {
		if slices.ContainsFunc(o.roots(t), root.Equal) {
			return errors.New("it is in the caBundle")
		}
		return nil
	})
}

// awaitReplaced waits until no pod serves old any more.
func (o operator) awaitReplaced(t *testing.T, old *x509.Certificate) {
	t.Helper()
	o.awaitSerials(t, func(serial string) bool { return serial != old.SerialNumber.String() })
}

// awaitServing waits until every pod serves leaf.
func (o operator) awaitServing(t *testing.T, leaf *x509.Certificate) {
	t.Helper()
	o.awaitSerials(t, func(serial string) bool { return serial == leaf.SerialNumber.String() })
}

// awaitSerials waits until every pod serves a wanted certificate. The Service picks a pod
// at random, so that takes a long run of such answers.
func (o operator) awaitSerials(t *testing.T, wanted func(serial string) bool) {
	t.Helper()
	harness.Within(t, 2*mountLag+harness.Patience, "the pods to serve a new certificate", func() error {
		for range 20 {
			if serial, err := o.served(); err != nil {
				return err
			} else if !wanted(serial) {
				return fmt.Errorf("one still serves serial %s", serial)
			}
		}
		return nil
	})
}
