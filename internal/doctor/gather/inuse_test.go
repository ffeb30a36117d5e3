package gather

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/published"
	"github.com/certlet/certlet/test/harness"
)

// surveyByLists fails t at any request for a single object, of which a large cluster would get thousands.
func surveyByLists(t *testing.T, objects ...client.Object) *survey {
	c := fake.NewClientBuilder().WithScheme(kube.Scheme()).WithObjects(objects...).
		WithIndex(&corev1.Secret{}, "type", func(o client.Object) []string { return []string{string(o.(*corev1.Secret).Type)} }).
		WithInterceptorFuncs(interceptor.Funcs{Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
			t.Errorf("%T %s was read by itself", into, key)
			return c.Get(ctx, key, into)
		}}).Build()
	return &survey{clusterReader: &clusterReader{client: c}}
}

func TestSecretsOfListenersAreInUse(t *testing.T) {
	leaf := harness.NewCA(t, "ca", time.Hour).Issue(t, "front")
	secret := func(name string) *corev1.Secret {
		return &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Type: corev1.SecretTypeTLS,
			Data: map[string][]byte{corev1.TLSCertKey: leaf.CertPEM, corev1.TLSPrivateKeyKey: leaf.KeyPEM},
		}
	}
	gateway := parse[gatewayv1.Gateway](t, "{metadata: {namespace: edge, name: front}, spec: {listeners: [{tls: {certificateRefs: [{namespace: shop, name: a}]}}]}}")
	set := parse[gatewayv1.ListenerSet](t, "{metadata: {namespace: shop, name: more}, spec: {listeners: [{tls: {certificateRefs: [{name: b}]}}]}}")
	s := surveyByLists(t, secret("a"), secret("b"), secret("unused"), &gateway, &set)
	s.readSecrets(t.Context(), nil)

	var got string
	for _, secret := range s.found.Secrets {
		got += fmt.Sprintln(secret.Name, secret.Users, secret.Leaf().Equal(leaf.Certificate))
	}
	if want := "a [Gateway edge/front] true\nb [ListenerSet shop/more] true\n"; got != want {
		t.Errorf("got %q, want %q; unlisted: %v", got, want, s.kinds.unlisted)
	}
}

func TestPublishedConfigMapsAreListed(t *testing.T) {
	root := harness.NewCA(t, "ca", time.Hour)
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "roots"}, Data: map[string]string{"ca.crt": string(root.CertPEM)}}
	published.Mark(configMap, "default")
	s := surveyByLists(t, configMap)
	s.readConfigMaps(t.Context(), nil)
	if got := s.found.ConfigMaps; len(got) != 1 || !got[0].Roots.Contains(root.Certificate) {
		t.Errorf("got %+v; unlisted: %v", got, s.kinds.unlisted)
	}
}
