package ingress_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/certlet/certlet/internal/controller/ingress"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/test/sim"
)

// takeover is a mode that starts beside cert-manager.
type takeover struct {
	kube.Mode
	activity  *kube.Activity
	done      atomic.Bool
	mu        sync.Mutex
	listeners []func()
}

func (m *takeover) Standalone() bool { return m.done.Load() }

func (m *takeover) OnChange(listener func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners = append(m.listeners, listener)
}

func (m *takeover) happen() {
	m.done.Store(true)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, listener := range m.listeners {
		listener()
	}
	for !m.activity.IdleFor(0) { // the listeners queue their keys in the background
		runtime.Gosched()
	}
}

func TestGatewaysWaitForTheTakeover(t *testing.T) {
	var mode *takeover
	c := sim.New(t, func(c *kube.Cluster) []kube.Loop {
		mode = &takeover{activity: &c.Activity}
		return []kube.Loop{ingress.New(c, mode, cmmeta.IssuerReference{Kind: cmapi.IssuerKind, Group: cmapi.SchemeGroupVersion.Group})}
	})
	listener := func(secret gatewayv1.ObjectName) gatewayv1.Listener {
		return gatewayv1.Listener{
			Protocol: gatewayv1.HTTPSProtocolType, Hostname: new(gatewayv1.Hostname("shop.test")),
			TLS: &gatewayv1.ListenerTLSConfig{CertificateRefs: []gatewayv1.SecretObjectReference{{Name: secret}}},
		}
	}
	gateway := &gatewayv1.Gateway{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "edge", Annotations: map[string]string{cmapi.IngressIssuerNameAnnotationKey: "ca"}}}
	gateway.Spec.Listeners = []gatewayv1.Listener{listener("edge")}
	gateway.Spec.AllowedListeners = &gatewayv1.AllowedListeners{Namespaces: &gatewayv1.ListenerNamespaces{From: new(gatewayv1.NamespacesFromSame)}}
	set := &gatewayv1.ListenerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "team"}}
	set.Spec.ParentRef.Name, set.Spec.Listeners = "edge", []gatewayv1.ListenerEntry{gatewayv1.ListenerEntry(listener("team"))}
	c.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})
	c.Create(gateway)
	c.Create(set)
	for _, plural := range []string{"gateways", "listenersets"} {
		c.Create(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + "." + gatewayv1.GroupName}})
	}
	c.Crash() // the simulation waits for new watches only at a start
	wantIssuer := func(when, want string) {
		t.Helper()
		c.Run(0)
		for _, name := range []string{"edge", "team"} {
			crt := &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
			if c.Read(crt); crt.Spec.IssuerRef.Name != want {
				t.Errorf("%s, Certificate %s has the issuer %q, want %q", when, name, crt.Spec.IssuerRef.Name, want)
			}
		}
	}

	wantIssuer("beside cert-manager", "")
	mode.happen()
	wantIssuer("after the takeover", "ca")
	c.Edit(gateway, func() { gateway.Annotations[cmapi.IngressIssuerNameAnnotationKey] = "other" })
	wantIssuer("after an edit of the Gateway", "other")

	c.Edit(set, func() { set.Spec.Listeners = []gatewayv1.ListenerEntry{{Protocol: gatewayv1.HTTPProtocolType}} })
	c.Run(0)
	crt := &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "team"}}
	if c.Read(crt); crt.UID != "" {
		t.Error("a ListenerSet that has its Gateway's issuer keeps the Certificate of its last listener")
	}
}
