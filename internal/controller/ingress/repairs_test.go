package ingress_test

import (
	"fmt"
	"slices"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/controller/ingress"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/test/sim"
)

type standalone struct{ kube.Mode }

func (standalone) Standalone() bool { return true }
func (standalone) OnChange(func())  {}

func TestQuickEditsAreAFightOnlyOnTheCertificate(t *testing.T) {
	c := sim.New(t, func(c *kube.Cluster) []kube.Loop {
		return []kube.Loop{ingress.New(c, standalone{}, cmmeta.IssuerReference{Kind: cmapi.IssuerKind, Group: cmapi.SchemeGroupVersion.Group})}
	})
	shop := &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop", Annotations: map[string]string{cmapi.IngressIssuerNameAnnotationKey: "ca"}},
		Spec:       networkingv1.IngressSpec{TLS: []networkingv1.IngressTLS{{SecretName: "tls", Hosts: []string{"example.com"}}}},
	}
	crt := &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "tls"}}
	contested := func() bool {
		return slices.ContainsFunc(c.Events, func(e sim.Event) bool { return e.Reason == "Contested" })
	}
	c.Create(shop)

	for i := range 20 {
		hosts := []string{fmt.Sprintf("host-%d.example.com", i%2)}
		c.Edit(shop, func() { shop.Spec.TLS[0].Hosts = hosts })
		c.Run(0)
		if !c.Read(crt) || !slices.Equal(crt.Spec.DNSNames, hosts) || contested() {
			t.Fatalf("after edit %d of the Ingress the names are %q, and the Events %+v", i, crt.Spec.DNSNames, c.Events)
		}
	}
	for range 20 {
		c.Edit(crt, func() { crt.Spec.DNSNames = []string{"other.example.com"} })
		c.Run(0)
	}
	if !contested() {
		t.Error("the fight over the Certificate is not reported")
	}
}
