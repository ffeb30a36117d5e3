package gather

import (
	"context"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/test/harness"
)

func TestBundleIsNoOlderThanTheCertificateItIsJudgedBy(t *testing.T) {
	configuration := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: map[string]string{certletv1.ServingSecretAnnotation: "tls"}},
		Webhooks: []admissionv1.ValidatingWebhook{{Name: "check.example.com", ClientConfig: admissionv1.WebhookClientConfig{
			Service: &admissionv1.ServiceReference{Namespace: "shop", Name: "hook"}, CABundle: []byte("old"),
		}}},
	}
	rotateBeforeTheSecretIsRead := func(ctx context.Context, c client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
		if _, isSecret := into.(*corev1.Secret); isSecret {
			configuration.Webhooks[0].ClientConfig.CABundle = []byte("old and next")
			harness.Must(t, c.Update(ctx, configuration))
		}
		return c.Get(ctx, key, into)
	}
	c := fake.NewClientBuilder().WithScheme(kube.Scheme()).WithObjects(configuration).
		WithIndex(configuration, metav1.ObjectNameField, func(o client.Object) []string { return []string{o.GetName()} }).
		WithInterceptorFuncs(interceptor.Funcs{Get: rotateBeforeTheSecretIsRead}).Build()
	s := &survey{clusterReader: &clusterReader{client: c}}

	s.readTargets(t.Context(), s.listTargets(t.Context()), time.Now())
	if got := string(s.found.Targets[0].Entries[0].Bundle); got != "old and next" {
		t.Errorf("the bundle is %q, which is from before the Secret was read", got)
	}
}
