package kube

import (
	"errors"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"
)

func TestOnlyAnIngressThatAsksIsCached(t *testing.T) {
	bare := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	asking := bare.DeepCopy()
	asking.Labels = map[string]string{"team": "a"}
	asking.Annotations = map[string]string{"cert-manager.io/issuer": "ca", "acme.cert-manager.io/http01-edit-in-place": "true", DefaultIssuerAnnotation: "true"}
	asking.Spec.TLS = []networkingv1.IngressTLS{{SecretName: "tls"}}

	for _, want := range []*networkingv1.Ingress{bare, asking} {
		in := want.DeepCopy()
		in.Labels, in.Spec.TLS, in.Spec.Rules = asking.Labels, asking.Spec.TLS, []networkingv1.IngressRule{{Host: "shop.example"}}
		metav1.SetMetaDataAnnotation(&in.ObjectMeta, "nginx.ingress.kubernetes.io/server-snippet", "long")
		if got, err := slimObject(in); err != nil || !equality.Semantic.DeepEqual(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestGatewaysAndListenerSetsAreCachedSlim(t *testing.T) {
	const (
		listener     = `{name: a, protocol: HTTPS, hostname: a.test, tls: {mode: Terminate, certificateRefs: [{name: web}]}}`
		fullListener = `{name: a, protocol: HTTPS, hostname: a.test, tls: {mode: Terminate, certificateRefs: [{name: web}], options: {a: b}}, allowedRoutes: {}}`
		admits       = `allowedListeners: {namespaces: {from: All}}`
		status       = `status: {conditions: [{type: Accepted}]}`
	)
	for _, tc := range []struct {
		empty    client.Object
		in, want string
	}{{
		&gatewayv1.Gateway{},
		`{metadata: {name: x, labels: {a: b}, annotations: {note: long}}, spec: {listeners: [` + fullListener + `], ` + admits + `}, ` + status + `}`,
		`{metadata: {name: x}}`,
	}, {
		&gatewayv1.Gateway{},
		`{metadata: {labels: {a: b}, annotations: {cert-manager.io/issuer: ca}}, spec: {gatewayClassName: c, listeners: [` + fullListener + `], ` + admits + `}, ` + status + `}`,
		`{metadata: {labels: {a: b}, annotations: {cert-manager.io/issuer: ca}}, spec: {listeners: [` + listener + `], ` + admits + `}}`,
	}, {
		&gatewayv1.ListenerSet{},
		`{metadata: {labels: {a: b}, annotations: {note: long}}, spec: {parentRef: {name: edge}, listeners: [` + fullListener + `]}, ` + status + `}`,
		`{metadata: {labels: {a: b}}, spec: {parentRef: {name: edge}, listeners: [` + listener + `]}}`,
	}} {
		in, want := tc.empty.DeepCopyObject(), tc.empty.DeepCopyObject()
		if err := errors.Join(yaml.UnmarshalStrict([]byte(tc.in), in), yaml.UnmarshalStrict([]byte(tc.want), want)); err != nil {
			t.Fatal(err)
		}
		if got, err := slimObject(in); err != nil || !equality.Semantic.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %s", got, err, tc.want)
		}
	}
}
