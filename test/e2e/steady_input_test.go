package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// untidy saves PEM blocks in all the harmless wrong ways at once. The pki
// package tests each way by itself.
func untidy(blocks ...[]byte) []byte {
	text := bytes.Join(slices.Concat(blocks, blocks), []byte("Bag Attributes\n"))
	return append([]byte("\ufeff"), bytes.ReplaceAll(bytes.TrimSpace(text), []byte("\n"), []byte("\r\n "))...)
}

func derOf(text []byte) []byte {
	block, _ := pem.Decode(text)
	return block.Bytes
}

func encodedTwice(text []byte) []byte { return base64.StdEncoding.AppendEncode(nil, text) }

// injectFromSecret registers a webhook that has bundle and follows the Secret "roots".
func injectFromSecret(t *testing.T, c *harness.Cluster, namespace string, bundle []byte) *harness.Webhook {
	webhook := c.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "webhook"})
	configuration := webhook.Configuration(map[string]string{cmapi.WantInjectFromSecretAnnotation: namespace + "/roots"})
	configuration.Webhooks[0].ClientConfig.CABundle = bundle
	c.Create(t, configuration)
	c.DeleteAtEnd(t, configuration)
	return webhook
}

func awaitBundle(t *testing.T, c *harness.Cluster, webhook *harness.Webhook, want ...[]byte) {
	t.Helper()
	harness.Await(t, c, "", webhook.ConfigurationName(), func(configuration *admissionv1.ValidatingWebhookConfiguration) error {
		if got := configuration.Webhooks[0].ClientConfig.CABundle; !bytes.Equal(got, slices.Concat(want...)) {
			return fmt.Errorf("its caBundle is %q", got)
		}
		return nil
	})
}

func TestUntidyFilesWorkAsCleanOnes(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	root, other := harness.NewCA(t, "root", 365*24*time.Hour), harness.NewCA(t, "other", time.Hour)
	middle := harness.Sign(t, root, &x509.Certificate{
		Subject: pkix.Name{CommonName: "middle"}, NotBefore: root.Certificate.NotBefore, NotAfter: root.Certificate.NotAfter,
		IsCA: true, BasicConstraintsValid: true,
	})
	crt := harness.NewCertificate(namespace, "webhook")
	crt.Spec.AdditionalOutputFormats = []cmapi.CertificateAdditionalOutputFormat{{Type: cmapi.CertificateOutputFormatDER}}
	leaf := middle.Issue(t, crt.Spec.DNSNames...)
	parameters := pem.EncodeToMemory(&pem.Block{Type: "EC PARAMETERS", Bytes: []byte{6, 8, 42, 134, 72, 206, 61, 3, 1, 7}})

	c.CreateCAIssuer(t, namespace, &harness.KeyPair{CertPEM: untidy(root.CertPEM, middle.CertPEM), KeyPEM: untidy(parameters, middle.KeyPEM)})
	caSecret := harness.Get[corev1.Secret](t, c, namespace, harness.IssuerName)
	c.Create(t, handKeptSecret(namespace, "roots", root, &harness.KeyPair{CertPEM: untidy(root.CertPEM)}), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "webhook"},
		Data:       map[string][]byte{"tls.crt": untidy(middle.CertPEM, leaf.CertPEM), "tls.key": untidy(parameters, leaf.KeyPEM), "ca.crt": untidy(root.CertPEM)},
	})
	c.Create(t, crt, harness.NewCertificate(namespace, "fresh"))

	adopted := c.WaitReady(t, namespace, "webhook").Data
	_, err := tls.X509KeyPair(adopted["tls.crt"], adopted["tls.key"])
	harness.Must(t, err)
	wantEqual(t, "the adopted tls.crt", string(adopted["tls.crt"]), string(slices.Concat(leaf.CertPEM, middle.CertPEM)))
	wantEqual(t, "the adopted key.der", adopted["key.der"], derOf(leaf.KeyPEM))
	fresh := c.WaitReady(t, namespace, "fresh").Data
	harness.Must(t, harness.Verify(fresh["tls.crt"], root.CertPEM, ""))
	wantEqual(t, "a new ca.crt", string(fresh["ca.crt"]), string(root.CertPEM))
	wantSameVersion(t, c, caSecret)

	webhook := injectFromSecret(t, c, namespace, untidy(other.CertPEM))
	awaitBundle(t, c, webhook, other.CertPEM, root.CertPEM)
	harness.Eventually(t, "the webhook to answer", webhook.Call)
	// The cache may show the Certificate before its Secret. The first write then fails its precondition, and stores nothing.
	harness.Must(t, c.CertletWrites(t).To("secrets", namespace, "webhook").Where(func(w harness.Write) bool { return w.Code != http.StatusConflict }).AtMost(1))
}

func TestUnreadableFilesAreExplainedAndNotQuoted(t *testing.T) {
	t.Parallel()
	c := shared(t)
	ca := harness.NewCA(t, "root", time.Hour)
	encrypted := pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: derOf(ca.KeyPEM)})
	cases := map[string]func(*testing.T){}
	for name, test := range map[string]struct {
		file                       []byte
		asKey, asBundle, asRequest string
	}{
		"DER":          {derOf(ca.KeyPEM), "it is DER", "it is DER", "found no PEM block"},
		"base64 twice": {encodedTwice(ca.KeyPEM), "encoded twice", "encoded twice", "found no PEM block"},
		"encrypted":    {encrypted, "is encrypted", "no CERTIFICATE block", "not a CERTIFICATE REQUEST"},
		"cut short":    {ca.KeyPEM[:len(ca.KeyPEM)-20], "cut short", "cut short", "cut short"},
	} {
		cases[name] = func(t *testing.T) {
			namespace := c.Namespace(t)
			secret := handKeptSecret(namespace, "roots", &harness.KeyPair{CertPEM: ca.CertPEM, KeyPEM: test.file}, &harness.KeyPair{CertPEM: test.file})
			c.Create(t, secret)
			c.Apply(t, namespace, rotationCAIssuer("roots")+rotationLeaf("leaf", "{name: roots}"))
			webhook := injectFromSecret(t, c, namespace, nil)
			request, _ := harness.NewRequest(t, namespace, "request", cmmeta.IssuerReference{Name: "roots"})
			request.Spec.Request = test.file
			if err := c.Client.Create(t.Context(), request); err == nil {
				awaitAnswer(t, c, request, "Failed", test.asRequest)
			} else if !strings.Contains(err.Error(), test.asRequest) {
				t.Errorf("the request is refused with %v, want %q", err, test.asRequest)
			}
			awaitIssuerSays(t, c, namespace, "roots", test.asKey)
			c.WaitEvent(t, "Certificate", namespace, "leaf", "Warning", test.asKey)
			c.WaitEvent(t, "ValidatingWebhookConfiguration", "", webhook.ConfigurationName(), "Warning", test.asBundle)
		}
	}
	cases["a bundle damaged in part"] = func(t *testing.T) {
		namespace := c.Namespace(t)
		c.Create(t, handKeptSecret(namespace, "roots", ca, &harness.KeyPair{CertPEM: slices.Concat(ca.KeyPEM, ca.CertPEM, ca.CertPEM[:100])}))
		webhook := injectFromSecret(t, c, namespace, nil)
		awaitBundle(t, c, webhook, ca.CertPEM)
		c.WaitEvent(t, "ValidatingWebhookConfiguration", "", webhook.ConfigurationName(), "Warning", "PEM block 3 is cut short")
	}
	together(t, cases)
	wantKeyNowhere(t, c, ca.KeyPEM)
}

// wantKeyNowhere searches the log, Events and statuses for an ECDSA key's secret part.
func wantKeyNowhere(t *testing.T, c *harness.Cluster, keyPEM []byte) {
	var events corev1.EventList
	var certificates cmapi.CertificateList
	var issuers cmapi.IssuerList
	var requests cmapi.CertificateRequestList
	for _, list := range []client.ObjectList{&events, &certificates, &issuers, &requests} {
		harness.Must(t, c.Client.List(t.Context(), list))
	}
	for i := range requests.Items {
		requests.Items[i].Spec.Request = nil // the test put it there
	}
	objects, err := json.Marshal([]any{events, certificates, issuers, requests})
	harness.Must(t, err)
	scalar := derOf(keyPEM)[7:39]
	for place, text := range map[string]string{"the log": c.Certlet.Log(), "an Event or a status": string(objects)} {
		for form, part := range map[string]string{
			"PEM": string(keyPEM[45:80]), "base64 of PEM": string(encodedTwice(keyPEM)[60:108]), "hex": fmt.Sprintf("%x", scalar),
		} {
			if strings.Contains(text, part) {
				t.Errorf("%s has the key as %s", place, form)
			}
		}
	}
}
