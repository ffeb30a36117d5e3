package ingress

import (
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// edge is a Gateway with the UID "edge", which names an issuer.
func edge(t *testing.T, listeners string) frontend {
	return fromGateway(parse[gatewayv1.Gateway](t, `
metadata: {name: edge, uid: edge, annotations: {cert-manager.io/issuer: ca}}
spec: {listeners: [`+listeners+`]}`))
}

const (
	webListener = "{name: a, protocol: HTTPS, hostname: a.test, tls: {certificateRefs: [{name: web}]}}"
	edgeOwns    = "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, name: edge, uid: edge}"
	edgeRules   = "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, name: edge, uid: edge, controller: true}"
)

func ownedBy(t *testing.T, owners string) *cmapi.Certificate {
	return parse[cmapi.Certificate](t, "metadata: {name: web, ownerReferences: ["+owners+"]}")
}

func TestOthersCertificatesAreNeitherTakenNorDeleted(t *testing.T) {
	f := edge(t, webListener)
	for name, owners := range map[string]string{
		"written by hand":                    "",
		"tied to the Gateway by an operator": edgeOwns,
		"an operator's":                      "{apiVersion: example.com/v1, kind: Shop, name: x, uid: x, controller: true}",
		"that of Istio's kind of Gateway":    "{apiVersion: networking.istio.io/v1, kind: Gateway, name: x, uid: x, controller: true}",
		"another Gateway's":                  "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, name: x, uid: x, controller: true}",
	} {
		crt := ownedBy(t, owners)
		if next, fault := claim(f, crt, only(t, decide(f, noDefault))); fault == nil || !equality.Semantic.DeepEqual(next, ownedBy(t, owners)) {
			t.Errorf("%s: it becomes %+v, with the problem %v", name, next, fault)
		}
		if got := partingFrom(edge(t, ""), crt); got != stay {
			t.Errorf("%s: without its listener, the parting is %d", name, got)
		}
	}
}

func TestOnlyASecretThatNoListenerNamesLosesItsCertificate(t *testing.T) {
	for listeners, want := range map[string]parting{
		"":          discard,
		webListener: stay,
		"{name: a, protocol: HTTPS, tls: {certificateRefs: [{name: web}]}}":                                    stay,
		"{name: a, protocol: TLS, hostname: a.test, tls: {mode: Passthrough, certificateRefs: [{name: web}]}}": stay,
	} {
		if got := partingFrom(edge(t, listeners), ownedBy(t, edgeRules)); got != want {
			t.Errorf("with the listeners [%s] the parting is %d, want %d", listeners, got, want)
		}
	}
}

func TestAnHeirTakesOverWithItsOwnSpec(t *testing.T) {
	old, heir := ingress(pairs{"issuer": "old"}, tlsEntry("web", "old.test")), edge(t, webListener)
	made, wanted := only(t, decide(old, noDefault)), only(t, decide(heir, noDefault))

	shared, fault := claim(heir, made, wanted)
	if fault == nil || len(holders(shared)) != 2 || !equality.Semantic.DeepEqual(shared.Spec, made.Spec) {
		t.Fatalf("beside the Ingress it becomes %+v, with the problem %v", shared, fault)
	}
	taken, fault := claim(heir, without(shared, old), wanted)
	if fault != nil || len(taken.Annotations) > 0 ||
		!equality.Semantic.DeepEqual(taken.Spec, wanted.Spec) || !equality.Semantic.DeepEqual(taken.OwnerReferences, wanted.OwnerReferences) {
		t.Errorf("after the Ingress it becomes %+v, with the problem %v", taken, fault)
	}
}
