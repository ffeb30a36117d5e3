package harness

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An API server that rebuilds its list of webhooks while a configuration is updated can keep the
// old version of that configuration, until the next update or for ten minutes. Tests that change
// many configurations at once on two cores meet this race in about one update of 2,000.

const (
	// loadTime is how long an update may take to reach the API server's admission before it counts as lost.
	loadTime   = time.Second
	retryPause = 20 * time.Millisecond
)

// repeatIfUpdateLost returns the error of call, which makes the API server call this server,
// unless the API server has lost an update of the caBundle. It then makes the API server load
// the configuration again, and repeats the call.
//
// It excuses no fault of an injector: the stored bundle must accept the server's certificate,
// and calls must keep failing for loadTime with no write to the configuration.
func (w *Webhook) repeatIfUpdateLost(call func() error) error {
	reloads := w.reloads.Load()
	refusal := call()
	if refusal == nil || w.CountLostUpdates || !strings.Contains(refusal.Error(), "certificate signed by unknown authority") {
		return refusal
	}
	w.reloading.Lock()
	defer w.reloading.Unlock()
	if w.reloads.Load() != reloads { // another caller has met the same lost update
		return call()
	}
	configuration := w.acceptingConfiguration()
	if configuration == nil || succeedsWithin(loadTime, call) {
		return refusal
	}
	touch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "annotations": {"example.com/touched": %[1]q}}}`, configuration.GetResourceVersion())
	if w.cluster.Client.Patch(background, configuration, client.RawPatch(types.MergePatchType, touch)) != nil || !succeedsWithin(5*loadTime, call) {
		return refusal
	}
	w.reloads.Add(1)
	fmt.Fprintf(os.Stderr, "The API server lost an update of the webhook configuration %s, and has loaded it again\n", configuration.GetName())
	return nil
}

// acceptingConfiguration returns a stored configuration that calls this server, or nil unless
// all that do so accept the certificate that it presents.
func (w *Webhook) acceptingConfiguration() (found client.Object) {
	var validating admissionregistrationv1.ValidatingWebhookConfigurationList
	var mutating admissionregistrationv1.MutatingWebhookConfigurationList
	if w.cluster.Client.List(background, &validating) != nil || w.cluster.Client.List(background, &mutating) != nil {
		return nil
	}
	var bundles [][]byte
	note := func(configuration client.Object, config admissionregistrationv1.WebhookClientConfig) {
		if service := config.Service; service != nil && service.Namespace == w.Namespace && service.Name == w.Service {
			found, bundles = configuration, append(bundles, config.CABundle)
		}
	}
	for _, configuration := range validating.Items {
		for _, webhook := range configuration.Webhooks {
			note(&configuration, webhook.ClientConfig)
		}
	}
	for _, configuration := range mutating.Items {
		for _, webhook := range configuration.Webhooks {
			note(&configuration, webhook.ClientConfig)
		}
	}
	presented := w.Mount.Data()[corev1.TLSCertKey]
	if slices.ContainsFunc(bundles, func(bundle []byte) bool { return Verify(presented, bundle, w.DNSName()) != nil }) {
		return nil
	}
	return found
}

func succeedsWithin(limit time.Duration, call func() error) bool {
	return wait.PollUntilContextTimeout(background, retryPause, limit, true, func(context.Context) (bool, error) { return call() == nil, nil }) == nil
}
