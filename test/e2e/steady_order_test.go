package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/cert-manager/issuer-lib/controllers/signer"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

// blockers is more than certlet has workers for Certificates.
const blockers = 24

// deployWebhooks deploys one webhook by annotation and one by cert-manager's
// manifests, the Issuer last, and returns a call of both.
func deployWebhooks(t *testing.T, c *harness.Cluster) (call func() error) {
	namespace := c.Namespace(t)
	annotated := c.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Service: "annotated", Secret: "annotated"})
	annotated.Register(t, servingSecret("annotated"))
	classic := c.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "webhook"})
	classic.Register(t, map[string]string{cmapi.WantInjectAnnotation: namespace + "/webhook"})
	c.Apply(t, namespace, rotationLeaf("webhook", "{name: self}")+rotationSelfSigned)
	return func() error { return errors.Join(annotated.Call(), classic.Call()) }
}

// A turnstile holds each write to a fleet's Secrets until the test lets it by.
// So the order of certlet's work shows, however fast the machine is.
type turnstile struct {
	turns   chan struct{}
	arrived atomic.Int64
	open    func()
}

func (f *fleet) newTurnstile(t *testing.T) *turnstile {
	namespace, ca := f.Namespace(t), harness.NewCA(t, "turnstile", time.Hour)
	server := f.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "tls"})
	f.Create(t, handKeptSecret(namespace, "tls", ca.Issue(t, server.DNSName()), ca))
	gate := &turnstile{turns: make(chan struct{})}
	gate.open = sync.OnceFunc(func() { close(gate.turns) })
	t.Cleanup(gate.open)
	server.Mux.HandleFunc("POST /turnstile", func(w http.ResponseWriter, r *http.Request) {
		gate.arrived.Add(1)
		<-gate.turns
		r.URL.Path = "/validate"
		server.Mux.ServeHTTP(w, r)
	})

	configuration := server.Configuration(nil)
	configuration.Webhooks[0].ClientConfig.CABundle = ca.CertPEM
	held := configuration.Webhooks[0].DeepCopy()
	held.Name, held.ClientConfig.Service.Path = "turnstile.example.com", new("/turnstile")
	held.Rules[0].Operations, held.Rules[0].Resources = []admissionv1.OperationType{admissionv1.Update}, []string{"secrets"}
	held.NamespaceSelector.MatchLabels[corev1.LabelMetadataName] = f.namespace
	held.ObjectSelector.MatchLabels = map[string]string{cmapi.PartOfCertManagerControllerLabelKey: "true"}
	configuration.Webhooks = append(configuration.Webhooks, *held)
	f.Create(t, configuration)
	f.DeleteAtEnd(t, configuration)
	harness.Eventually(t, "the turnstile to be in place", server.Call)
	return gate
}

// letOneBy does nothing if no write waits.
func (g *turnstile) letOneBy() {
	select {
	case g.turns <- struct{}{}:
	default:
	}
}

// overtakesReissue replaces the fleet's CA, under a running certlet or for a starting one to find.
func (f *fleet) overtakesReissue(t *testing.T, atStart bool) {
	gate := f.newTurnstile(t)
	if atStart {
		f.Certlet.Stop(t)
	}
	f.ca = harness.NewCA(t, t.Name(), 365*24*time.Hour)
	f.ReplaceCA(t, f.namespace, f.ca)
	if atStart {
		f.Certlet.Start(t)
	}
	harness.Eventually(t, "the reissue to begin", func() error {
		if gate.arrived.Load() == 0 {
			return errors.New("no Secret is being written")
		}
		return nil
	})

	call := deployWebhooks(t, f.Cluster)
	harness.Eventually(t, "the new webhooks to answer", func() error {
		gate.letOneBy()
		return call()
	})
	f.issueByThirdParty(t, gate)
	if begun := int(gate.arrived.Load()); begun > f.size*3/4 {
		t.Errorf("the new webhooks waited until %d of %d Secrets were written or being written", begun, f.size)
	}
	gate.open()
	f.awaitSettled(t)
}

// issueByThirdParty answers a new Certificate's request by hand. The answer, like
// a slow key, comes when the Certificate has had its first turn.
func (f *fleet) issueByThirdParty(t *testing.T, gate *turnstile) {
	crt := harness.NewCertificate(f.Namespace(t), "app")
	crt.Spec.IssuerRef = cmmeta.IssuerReference{Group: "vendor.test", Kind: "VendorIssuer", Name: "vendor"}
	f.Create(t, crt)
	harness.Eventually(t, "the request", func() error {
		gate.letOneBy()
		return f.Lookup(crt.Namespace, "app-1", new(cmapi.CertificateRequest))
	})
	f.WaitEvent(t, "CertificateRequest", crt.Namespace, "app-1", "WaitingForApproval")
	f.DecideRequest(t, crt.Namespace, "app-1", cmapi.CertificateRequestConditionApproved)
	harness.UpdateStatus(t, f.Cluster, crt.Namespace, "app-1", func(request *cmapi.CertificateRequest) {
		answer, err := vendorSign(f.ca, signer.CertificateRequestObjectFromCertificateRequest(request), vendorWorks)
		harness.Must(t, err)
		request.Status.Certificate = answer.ChainPEM
		apiutil.SetCertificateRequestCondition(request, cmapi.CertificateRequestConditionReady, cmmeta.ConditionTrue, cmapi.CertificateRequestReasonIssued, "")
	})
	harness.Eventually(t, "the answer to be stored", func() error {
		gate.letOneBy()
		return harness.Ready(harness.Get[cmapi.Certificate](t, f.Cluster, crt.Namespace, crt.Name))
	})
}

func (f *fleet) overtakesSlowKeys(t *testing.T) {
	slow := newFleet(t, f.Cluster, blockers, func(crt *cmapi.Certificate) {
		crt.Spec.PrivateKey = &cmapi.CertificatePrivateKey{Algorithm: cmapi.RSAKeyAlgorithm, Size: 8192}
	})
	harness.Eventually(t, "the new webhooks to answer", deployWebhooks(t, f.Cluster))
	if made := len(slow.secrets(t)); made > blockers/4 {
		t.Errorf("the new webhooks waited for %d of %d RSA-8192 keys", made, blockers)
	}
	awaitUnready(t, f.Cluster, slow.namespace, fmt.Sprint("service-", blockers-1), "Issuing certificate")
	harness.Must(t, f.Client.DeleteAllOf(t.Context(), &cmapi.Certificate{}, client.InNamespace(slow.namespace)))
}

func (f *fleet) overtakesImports(t *testing.T, account *acmtest.Account) {
	namespace := f.Namespace(t)
	account.Fail(acmtest.Describe, acmtest.Fault{Hang: true})
	f.Create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "aws"}, Data: account.Credentials()})
	stopImportsAtEnd(t, f.Cluster, namespace)
	for i := range blockers {
		source := certletv1.ACMSource{ARN: account.NewARN(), CredentialsSecretRef: &certletv1.CredentialsSecretRef{Name: "aws"}}
		f.Create(t, harness.NewImport(namespace, fmt.Sprint("import-", i), source))
	}
	harness.Eventually(t, "a call to AWS that hangs", func() error {
		if account.Count(acmtest.Describe) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	harness.Eventually(t, "the new webhooks to answer", deployWebhooks(t, f.Cluster))
	if tried := account.Count(acmtest.Describe); tried >= blockers {
		t.Errorf("the new webhooks waited for %d calls to AWS", tried)
	}
}
