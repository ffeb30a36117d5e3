//go:build stress

package stress

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

// startWithAWS starts a cluster whose certlet takes a new fake for AWS.
func startWithAWS(t *testing.T) (*harness.Cluster, *acmtest.Server) {
	aws := acmtest.Start(t)
	c := harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--leader-elect=false"}})
	c.Certlet.Env = acmtest.Env(aws.URL)
	c.Certlet.Restart(t)
	return c, aws
}

// The API server calls the webhook throughout, with a full handshake each time.
func TestImportUnderANewRootFailsNoCall(t *testing.T) {
	t.Parallel()
	c, aws := startWithAWS(t)
	namespace, account := c.Namespace(t), aws.NewAccount()
	webhook := c.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "tls"})
	arn, exports := account.NewARN(), 0
	offerNewRoot := func() *acmtest.Issued {
		leaf := acmtest.NewCA().Issue(webhook.DNSName(), 24*time.Hour)
		account.Put(arn, acmtest.Certificate{Issued: leaf})
		return leaf
	}
	wantSwitched := func(leaf *acmtest.Issued) {
		t.Helper()
		harness.Eventually(t, "the webhook to serve the new certificate", func() error {
			served, err := webhook.Served()
			if err == nil && !served.Equal(leaf.Certificate) {
				return errors.New("it serves the old one")
			}
			return err
		})
		if exports++; account.Count(acmtest.Export) != exports {
			t.Fatalf("%d exports, want %d", account.Count(acmtest.Export), exports)
		}
	}
	rotating := func(want bool) func(*certletv1.CertificateImport) error {
		return func(imp *certletv1.CertificateImport) error {
			if meta.IsStatusConditionTrue(imp.Status.Conditions, certletv1.ConditionRotating) != want {
				return fmt.Errorf("want Rotating to be %t: %+v", want, imp.Status.Conditions)
			}
			return nil
		}
	}

	first := offerNewRoot()
	c.Create(t,
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "aws"}, Data: account.Credentials()},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "tls", Annotations: map[string]string{cmapi.AllowsInjectionFromSecretAnnotation: "true"}}},
		harness.NewImport(namespace, "tls", certletv1.ACMSource{ARN: arn, CredentialsSecretRef: &certletv1.CredentialsSecretRef{Name: "aws"}}))
	webhook.Register(t, map[string]string{cmapi.WantInjectFromSecretAnnotation: namespace + "/tls"})
	wantSwitched(first)
	calls := harness.KeepCalling(t, 20*time.Millisecond, webhook.Call)

	// certlet is killed in Trust.
	second := offerNewRoot()
	harness.Await(t, c, namespace, "tls", func(secret *corev1.Secret) error {
		if secret.Annotations[certletv1.RootsAnnotation] == "" && !bytes.Contains(secret.Data["tls.crt"], second.PEM()) {
			return errors.New("the Secret is unchanged")
		}
		return nil
	})
	c.Certlet.Kill()
	c.WaitServes(t, namespace, "tls", first.Certificate, first.ChainPEM())
	c.Certlet.Start(t)
	harness.Await(t, c, namespace, "tls", rotating(true))
	wantSwitched(second)
	harness.Await(t, c, namespace, "tls", rotating(false))
	c.WaitEvent(t, "CertificateImport", namespace, "tls", "Normal RotationSwitch")

	// `run --once` sees a whole handover out.
	c.Certlet.Kill()
	third := offerNewRoot()
	once := c.NewCertlet(t, "--once")
	once.Env = c.Certlet.Env
	once.Launch(t)
	if code := once.Process.Wait(t); code != 0 {
		t.Fatalf("run --once exited with code %d", code)
	}
	wantSwitched(third)
	c.WaitEvent(t, "CertificateImport", namespace, "tls", "Normal RotationTrust")
	calls.WantNoFailures(t)
}
