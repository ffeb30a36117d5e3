//go:build stress

package stress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/test/harness"
)

// misannotated returns a Service that is due a Warning.
func misannotated(namespace, name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{certletv1.ServingSecretAnnotation: "Bad_Name"}},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	}
}

func TestWarningsOutlastAWebhookThatHangsOnEvents(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllers: true})
	healthy, sick, flaky := c.Namespace(t), c.Namespace(t), c.Namespace(t)

	hanging := c.Hang(t, harness.HangOptions{Namespaces: []string{sick}, Resources: []string{"events"}})
	c.Create(t, misannotated(sick, "app"))
	hanging.WaitHeld(t, sick, "events")
	c.Create(t, misannotated(healthy, "app"))
	c.WaitEvent(t, "Service", healthy, "app", "Warning InvalidAnnotation")
	wantNoWaitFor(t, hanging)
	hanging.Recover()

	failing := c.Hang(t, harness.HangOptions{Namespaces: []string{flaky}, Resources: []string{"events"}, Timeout: time.Second})
	c.Create(t, misannotated(flaky, "app"))
	harness.Eventually(t, "the Warning to be refused", func() error {
		if failing.TimedOut() == 0 {
			return errors.New("no call has timed out")
		}
		return nil
	})
	failing.Recover()
	c.WaitEvent(t, "Service", flaky, "app", "Warning InvalidAnnotation")
}

// They all come due at once, and are more than client-go's recorder has room for.
func TestRunOnceSendsEveryWarning(t *testing.T) {
	t.Parallel()
	const services = 1500
	c := harness.Start(t, harness.Options{NoControllers: true})
	namespace := c.Namespace(t)
	c.Certlet.Stop(t)
	for i := range services {
		c.Create(t, misannotated(namespace, fmt.Sprint("app-", i)))
	}
	c.CLI(t, "run", "--once").Must(t)

	var events corev1.EventList
	harness.Must(t, c.Client.List(t.Context(), &events, client.InNamespace(namespace), client.MatchingFields{"reason": "InvalidAnnotation"}))
	if len(events.Items) != services {
		t.Errorf("%d of %d Services have their Warning", len(events.Items), services)
	}
}

func TestRefusalWhoseTextVariesGivesAWarningOnAnyKind(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllers: true})
	namespace := tenants(t, c, 1)[0]

	c.Certlet.Stop(t)
	webhook := c.Hang(t, harness.HangOptions{Namespaces: []string{namespace}, Resources: []string{
		"configmaps", "certificates", "certificates/status", "certificaterequests/status",
		"issuers/status", "certletissuers/status", "certificateimports/status",
	}})
	webhook.Refuse()
	for _, work := range tenantWorks {
		work.apply(t, c, namespace, 1)
	}
	// With no credentials the import fails before any call to AWS.
	c.Create(t, harness.NewImport(namespace, "import", certletv1.ACMSource{ARN: "arn:aws:acm:eu-west-1:123456789012:certificate/00000000-0000-4000-8000-000000000000"}))
	for _, name := range []string{"unapproved", "approved", "denied"} {
		c.Create(t, requestToDefaultIssuer(t, namespace, name))
	}
	c.DecideRequest(t, namespace, "approved", cmapi.CertificateRequestConditionApproved)
	c.DecideRequest(t, namespace, "denied", cmapi.CertificateRequestConditionDenied)
	c.Certlet.Start(t)

	for _, object := range []string{
		"Service serving-0", "Ingress ingress-0", "ConfigMap inject-0", "Certificate certificate-0", "Issuer issuer-0", "CertletIssuer authority-0",
		"CertificateImport import", "CertificateRequest unapproved", "CertificateRequest approved", "CertificateRequest denied",
	} {
		kind, name, _ := strings.Cut(object, " ")
		c.WaitEvent(t, kind, namespace, name, "Warning ", harness.RefusalText)
	}
}

func requestToDefaultIssuer(t *testing.T, namespace, name string) *cmapi.CertificateRequest {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{name + "." + namespace + ".svc"}}, key)
	harness.Must(t, err)
	return &cmapi.CertificateRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       cmapi.CertificateRequestSpec{Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr}), IssuerRef: issuerref.Default},
	}
}
