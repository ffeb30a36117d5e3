package harness

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// HangOptions say which writes a [HangingWebhook] holds.
type HangOptions struct {
	Namespaces []string
	// Resources are of any group, as in "secrets" or "certificates/status".
	Resources []string
	// Timeout is when the API server gives a call up and refuses the write. Zero means
	// 30 s, the most that it allows.
	Timeout time.Duration
}

// A HangingWebhook is an admission webhook on loopback that does not answer for the writes
// of ServiceAccounts, such as certlet's. The test's own writes go through.
type HangingWebhook struct {
	// answering is closed once allows is decided.
	answering chan struct{}
	decide    sync.Once
	allows    bool

	mu sync.Mutex
	// held counts the calls that hang now, by namespace and resource.
	held     map[[2]string]int
	timedOut int
}

// hangProbe names the ConfigMap whose refusal shows that the webhook is in force.
const hangProbe = "hanging-webhook-probe"

// Hang registers a [HangingWebhook] until t ends, and waits until it is in force.
func (c *Cluster) Hang(t T, options HangOptions) *HangingWebhook {
	t.Helper()
	w := &HangingWebhook{answering: make(chan struct{}), held: map[[2]string]int{}}
	ca := NewCA(t, "hanging", 24*time.Hour)
	leaf := ca.Issue(t, "127.0.0.1")
	pair, err := tls.X509KeyPair(leaf.CertPEM, leaf.KeyPEM)
	Must(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(w.admit))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	t.Cleanup(w.Recover)

	configuration := options.configuration(admissionregistrationv1.WebhookClientConfig{URL: &server.URL, CABundle: ca.CertPEM})
	c.Create(t, configuration)
	c.DeleteAtEnd(t, configuration)
	Eventually(t, "the hanging webhook to be in force", func() error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: options.Namespaces[0], Name: hangProbe}}
		if c.Client.Create(background, probe, client.DryRunAll) == nil {
			return errors.New("it is not called")
		}
		return nil
	})
	return w
}

func (o HangOptions) configuration(server admissionregistrationv1.WebhookClientConfig) *admissionregistrationv1.ValidatingWebhookConfiguration {
	if o.Timeout == 0 {
		o.Timeout = 30 * time.Second
	}
	webhook := func(name, condition string, resources ...string) admissionregistrationv1.ValidatingWebhook {
		return admissionregistrationv1.ValidatingWebhook{
			Name: name, ClientConfig: server, AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(admissionregistrationv1.SideEffectClassNone), TimeoutSeconds: new(int32(o.Timeout / time.Second)),
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: o.Namespaces},
			}},
			MatchConditions: []admissionregistrationv1.MatchCondition{{Name: "only", Expression: condition}},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.OperationAll},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: resources},
			}},
		}
	}
	return &admissionregistrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "hanging-" + rand.String(5)},
		Webhooks: []admissionregistrationv1.ValidatingWebhook{
			webhook("hang.example.com", "request.userInfo.username.startsWith('system:serviceaccount:')", o.Resources...),
			webhook("probe.example.com", "object != null && object.metadata.name == '"+hangProbe+"'", "configmaps"),
		},
	}
}

func (w *HangingWebhook) admit(response http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	body, _ := io.ReadAll(request.Body) // to its end, or the server would not notice the caller leave
	if json.Unmarshal(body, &review) != nil || review.Request == nil {
		http.Error(response, "want an AdmissionReview", http.StatusBadRequest)
		return
	}
	allowed := review.Request.Name != hangProbe && w.hold(review.Request, request.Context().Done())
	reply(response, &admissionv1.AdmissionReview{
		TypeMeta: review.TypeMeta,
		Response: &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: allowed, Result: &metav1.Status{Message: RefusalText + string(review.Request.UID)},
		},
	})
}

func (w *HangingWebhook) hold(write *admissionv1.AdmissionRequest, givenUp <-chan struct{}) (allowed bool) {
	what := [2]string{write.Namespace, write.Resource.Resource}
	w.mu.Lock()
	w.held[what]++
	w.mu.Unlock()
	timedOut := 0
	select {
	case <-w.answering:
		allowed = w.allows
	case <-givenUp:
		timedOut = 1
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held[what]--
	w.timedOut += timedOut
	return allowed
}

// Recover admits the calls that are held, and all later ones.
func (w *HangingWebhook) Recover() { w.answer(true) }

// Refuse denies the calls that are held, and all later ones, each in other words.
func (w *HangingWebhook) Refuse() { w.answer(false) }

// RefusalText starts the message of each denial.
const RefusalText = "refused by the test in call "

// answer ends the hanging. The first answer stands.
func (w *HangingWebhook) answer(allow bool) {
	w.decide.Do(func() {
		w.allows = allow
		close(w.answering)
	})
}

// WaitHeld waits until a write to the resource, or to its status, hangs in the namespace.
func (w *HangingWebhook) WaitHeld(t T, namespace, resource string) {
	t.Helper()
	Eventually(t, "a write to "+resource+" to hang in "+namespace, func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.held[[2]string{namespace, resource}] == 0 {
			return errors.New("there is none")
		}
		return nil
	})
}

// TimedOut counts the calls that the API server has given up. While that is zero, whatever
// has been done did not wait for any of them.
func (w *HangingWebhook) TimedOut() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.timedOut
}
