package ingress

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	obj := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestAListenerSetInheritsOnlyIfAdmitted(t *testing.T) {
	set := parse[gatewayv1.ListenerSet](t, `
metadata: {namespace: shop, annotations: {cert-manager.io/issuer-kind: Own}}
spec: {listeners: [{name: a, protocol: HTTPS, hostname: a.test, tls: {certificateRefs: [{name: web}]}}]}`)
	for _, tc := range []struct{ namespace, allowed, refusal string }{
		{"shop", "null", "admits no ListenerSet"},
		{"shop", "{}", "admits no ListenerSet"},
		{"shop", "{namespaces: {from: None}}", "admits no ListenerSet"},
		{"shop", "{namespaces: {from: Same}}", ""},
		{"infra", "{namespaces: {from: Same}}", "only its own namespace"},
		{"infra", "{namespaces: {from: All}}", ""},
		{"infra", "{namespaces: {from: Selector, selector: {matchLabels: {team: shop}}}}", ""},
		{"infra", "{namespaces: {from: Selector, selector: {matchLabels: {team: bank}}}}", `does not select namespace "shop"`},
		{"infra", "{namespaces: {from: Selector}}", "does not select"},
		{"infra", "{namespaces: {from: Selector, selector: {matchExpressions: [{key: team, operator: Like}]}}}", "is invalid"},
	} {
		gateway := parse[gatewayv1.Gateway](t, `
metadata: {namespace: `+tc.namespace+`, annotations: {cert-manager.io/issuer: ca, cert-manager.io/issuer-kind: Other, cert-manager.io/issuer-group: example.com}}
spec: {allowedListeners: `+tc.allowed+`}`)
		p := decide(inherit(fromListenerSet(set), gateway, labels.Set{"team": "shop"}), noDefault)
		if tc.refusal == "" {
			if ref := only(t, p).Spec.IssuerRef; ref.Name != "ca" || ref.Kind != "Own" || ref.Group != "example.com" {
				t.Errorf("%+v: got the issuer %+v, want the Gateway's name and group with the ListenerSet's kind", tc, ref)
			}
		} else if len(p.wanted) > 0 || len(p.problems) != 1 || !strings.Contains(p.problems[0].Message, tc.refusal) {
			t.Errorf("%+v: got %+v", tc, p)
		}
	}
}
