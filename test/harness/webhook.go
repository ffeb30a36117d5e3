package harness

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WebhookOptions describe an operator's server.
type WebhookOptions struct {
	// Namespace holds the Service and the Secret.
	Namespace string
	// Service is the name of the Service that is made; "webhook" if empty.
	Service string
	// Secret has the server's tls.crt and tls.key. It need not exist yet.
	Secret string
	// Lag is how long the server takes to load a changed Secret: zero, a while or [Never].
	Lag time.Duration
	// CountLostUpdates turns off the repair of updates that the API server has lost, whose waits would distort a measurement.
	CountLostUpdates bool
}

// A Webhook is a TLS server in this process that the API server reaches through
// an ExternalName Service, verifying the name SERVICE.NAMESPACE.svc. Every
// request needs a full handshake, so no open connection can hide a TLS fault.
//
// It admits everything at /validate, converts at /convert by changing only
// apiVersion, and as an aggregated API serves an empty list of "widgets" in
// every group.
type Webhook struct {
	WebhookOptions
	// Port is the port that a reference to the Service must name.
	Port int32
	// Mount is the server's view of its Secret.
	Mount *Mount
	// Mux takes handlers for more paths.
	Mux *http.ServeMux

	cluster *Cluster
	answers sync.Map // of an admitted object's name to the *x509.Certificate that was served

	// reloading is held while a caller looks for a lost update, and reloads counts those that were found.
	reloading sync.Mutex
	reloads   atomic.Int64
}

// StartWebhook starts the server and creates its Service.
func (c *Cluster) StartWebhook(t T, options WebhookOptions) *Webhook {
	t.Helper()
	options.Service = cmp.Or(options.Service, "webhook")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	w := &Webhook{
		WebhookOptions: options,
		Port:           int32(listener.Addr().(*net.TCPAddr).Port),
		Mount:          c.MountSecret(t, options.Namespace, options.Secret, options.Lag),
		cluster:        c,
	}
	w.serve(t, listener)
	w.Expose(t, options.Service)
	return w
}

// Expose creates a Service that leads to the server.
func (w *Webhook) Expose(t T, service string) *corev1.Service {
	t.Helper()
	created := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: service},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}
	w.cluster.Create(t, created)
	return created
}

// DNSName returns the name that the server's certificate needs.
func (w *Webhook) DNSName() string { return w.Service + "." + w.Namespace + ".svc" }

// CallLabel marks the ConfigMaps that [Webhook.Call] sends; its value is the
// Service's name. A hand-written configuration can select them by it.
const CallLabel = "example.com/webhook"

// Configuration returns, without creating it, a configuration with no caBundle
// that sends this server the requests of [Webhook.Call] and nothing else.
func (w *Webhook) Configuration(annotations map[string]string) *admissionregistrationv1.ValidatingWebhookConfiguration {
	return &admissionregistrationv1.ValidatingWebhookConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration"},
		ObjectMeta: metav1.ObjectMeta{Name: w.ConfigurationName(), Annotations: annotations},
		Webhooks: []admissionregistrationv1.ValidatingWebhook{{
			Name: w.Service + ".example.com",
			ClientConfig: admissionregistrationv1.WebhookClientConfig{
				Service: &admissionregistrationv1.ServiceReference{Namespace: w.Namespace, Name: w.Service, Port: new(w.Port), Path: new("/validate")},
			},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.Namespace}},
			ObjectSelector:          &metav1.LabelSelector{MatchLabels: map[string]string{CallLabel: w.Service}},
			SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(30)),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}

// ConfigurationName returns the name of [Webhook.Configuration].
func (w *Webhook) ConfigurationName() string { return w.Namespace + "-" + w.Service }

// Register creates [Webhook.Configuration], until t ends.
func (w *Webhook) Register(t T, annotations map[string]string) *admissionregistrationv1.ValidatingWebhookConfiguration {
	t.Helper()
	configuration := w.Configuration(annotations)
	w.cluster.Create(t, configuration)
	w.cluster.DeleteAtEnd(t, configuration)
	return configuration
}

// CABundle returns the caBundle that [Webhook.Configuration] has in the cluster.
func (w *Webhook) CABundle(t T) []byte {
	t.Helper()
	configuration := Get[admissionregistrationv1.ValidatingWebhookConfiguration](t, w.cluster, "", w.ConfigurationName())
	return configuration.Webhooks[0].ClientConfig.CABundle
}

// WaitDropped waits until root is neither in the caBundle nor in the ca.crt of
// these Secrets of the server's namespace.
func (w *Webhook) WaitDropped(t T, root *x509.Certificate, secrets ...string) {
	t.Helper()
	Eventually(t, "the old root to go", func() error {
		places := map[string][]byte{"the caBundle": w.CABundle(t)}
		for _, name := range secrets {
			places["Secret "+name] = Get[corev1.Secret](t, w.cluster, w.Namespace, name).Data["ca.crt"]
		}
		for place, bundle := range places {
			if slices.ContainsFunc(Roots(t, bundle), root.Equal) {
				return fmt.Errorf("%s has it", place)
			}
		}
		return nil
	})
}

// ErrNotCalled means that the API server admitted a request without asking the webhook.
var ErrNotCalled = errors.New("the API server did not call the webhook")

// Call makes the API server call the webhook, and returns nil only if this
// server answered.
func (w *Webhook) Call() error {
	_, err := w.Served()
	return err
}

// Served is [Webhook.Call], and returns the certificate that the API server accepted.
func (w *Webhook) Served() (served *x509.Certificate, err error) {
	err = w.repeatIfUpdateLost(func() (err error) {
		served, err = w.sendProbe()
		return err
	})
	if err != nil {
		return nil, err
	}
	return served, nil
}

func (w *Webhook) sendProbe() (*x509.Certificate, error) {
	name := fmt.Sprintf("call-%s%s", randomSuffix(), randomSuffix())
	probe := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name, Labels: map[string]string{CallLabel: w.Service}},
	}
	if err := w.cluster.Client.Create(background, probe, client.DryRunAll); err != nil {
		return nil, err
	}
	return w.Admitted(name)
}

// Admitted returns the certificate under which the server admitted the object
// of this name, or [ErrNotCalled]. It tells of each admission once.
func (w *Webhook) Admitted(name string) (*x509.Certificate, error) {
	served, ok := w.answers.LoadAndDelete(name)
	if !ok {
		return nil, ErrNotCalled
	}
	return served.(*x509.Certificate), nil
}
