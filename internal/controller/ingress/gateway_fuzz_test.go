package ingress

import (
	"slices"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// A listener is in its Secret's Certificate exactly if it is not ignored, unless a problem says why not.
func FuzzListenerIsServedOrReported(f *testing.F) {
	f.Add("*.shop.example", "", "")
	f.Add("10.0.0.1", "other", "a.example, b.example")
	f.Add("shop.example", " web ,,typo", "")
	f.Add("", "webs", "é")
	f.Fuzz(func(t *testing.T, hostname, ignored, altNames string) {
		listener := func(name, hostname string) gatewayv1.Listener {
			return gatewayv1.Listener{
				Name: gatewayv1.SectionName(name), Hostname: new(gatewayv1.Hostname(hostname)), Protocol: gatewayv1.HTTPSProtocolType,
				TLS: &gatewayv1.ListenerTLSConfig{CertificateRefs: []gatewayv1.SecretObjectReference{{Name: gatewayv1.ObjectName(name)}}},
			}
		}
		p := decide(fromGateway(&gatewayv1.Gateway{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "front", Annotations: map[string]string{
				cmapi.IngressIssuerNameAnnotationKey: "ca", cmapi.CertificateIgnoreTLSListeners: ignored, cmapi.AltNamesAnnotationKey: altNames,
			}},
			Spec: gatewayv1.GatewaySpec{Listeners: []gatewayv1.Listener{listener("web", hostname), listener("other", "other.example")}},
		}), cmmeta.IssuerReference{})

		isIgnored := slices.ContainsFunc(strings.Split(ignored, ","), func(name string) bool { return strings.TrimSpace(name) == "web" })
		served := slices.ContainsFunc(p.wanted, func(crt *cmapi.Certificate) bool {
			return crt.Spec.SecretName == "web" && slices.Contains(slices.Concat(crt.Spec.DNSNames, crt.Spec.IPAddresses), hostname)
		})
		if served && isIgnored || !served && !isIgnored && len(p.problems) == 0 {
			t.Errorf("with the hostname %q and %q ignored, served is %t, and the problems are %v", hostname, ignored, served, p.problems)
		}
	})
}
