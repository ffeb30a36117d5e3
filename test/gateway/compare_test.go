//go:build gateway

package gateway

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// A comparison applies manifests under both certlet and cert-manager. Unless it states a
// difference, both must make the same Certificates, field by field.
type comparison struct {
	name, manifests string
	// want is certlet's outcome, as outcome.String gives it.
	want string
	// difference says why cert-manager has another outcome, theirs.
	difference, theirs string
}

const (
	byCA      = "cert-manager.io/issuer: ca"
	byOutside = "cert-manager.io/issuer: pca, cert-manager.io/issuer-kind: Outside, cert-manager.io/issuer-group: example.com"
	shaped    = byCA + `, cert-manager.io/common-name: a.test, cert-manager.io/alt-names: "x.test,y.test", cert-manager.io/ip-sans: 192.0.2.1,
  cert-manager.io/email-sans: ops@a.test, cert-manager.io/subject-organizations: Shop, cert-manager.io/subject-countries: SE,
  cert-manager.io/duration: 48h, cert-manager.io/renew-before: 1h, cert-manager.io/revision-history-limit: "3",
  cert-manager.io/usages: "server auth,client auth", cert-manager.io/private-key-algorithm: ECDSA, cert-manager.io/private-key-size: "384",
  cert-manager.io/private-key-encoding: PKCS8, cert-manager.io/private-key-rotation-policy: Never,
  cert-manager.io/secret-template: '{"labels": {"a": "b"}}', acme.cert-manager.io/http01-edit-in-place: "true"`
	webForA = "{secretName: web, hosts: [a.test]}"
	here    = "$NAMESPACE"
)

// listener is the HTTPS listener "odd", with other fields.
func listener(fields string) string {
	return "{name: odd, protocol: HTTPS, port: 8443, " + fields + "}"
}

var comparisons = []comparison{{
	name:      "Ingress: two Secrets",
	manifests: ingress("cert-manager.io/cluster-issuer: ca", "{secretName: web, hosts: [a.test, b.test, a.test]}, {secretName: api, hosts: [c.test]}"),
	want:      "api [c.test] ClusterIssuer/ca Ingress; web [a.test b.test] ClusterIssuer/ca Ingress",
}, {
	name: "Ingress: companions", manifests: ingress(shaped, webForA), want: "web [a.test x.test y.test] Issuer/ca Ingress",
}, {
	name: "Ingress: an outside issuer", manifests: ingress(byOutside, webForA), want: "web [a.test] Outside/pca Ingress",
}, {
	name: "Ingress: no hosts", manifests: ingress(byCA, webForA+", {secretName: api}"), want: "web [a.test] Issuer/ca Ingress; BadConfig",
}, {
	name: "Ingress: two issuers", manifests: ingress(byCA+", cert-manager.io/cluster-issuer: ca", webForA), want: "BadConfig",
}, {
	name:       "Ingress: a Secret twice",
	manifests:  ingress(byCA, webForA+", {secretName: api, hosts: [b.test]}, {secretName: api, hosts: [c.test]}"),
	want:       "web [a.test] Issuer/ca Ingress; BadConfig",
	difference: "a bad entry holds up no other", theirs: "BadConfig",
}, {
	name:      "Gateway: listeners share Secrets",
	manifests: gateway(byCA, https("a", "web"), https("b", "api"), listener(`hostname: "*.c.test", tls: {certificateRefs: [{name: web}, {name: api}]}`)),
	want:      "api [b.test *.c.test] Issuer/ca Gateway; web [a.test *.c.test] Issuer/ca Gateway",
}, {
	name:      "Gateway: a hostname on two ports",
	manifests: gateway(byCA, https("a", "web"), listener("hostname: a.test, tls: {certificateRefs: [{name: web, namespace: $NAMESPACE}]}")),
	want:      "web [a.test] Issuer/ca Gateway",
}, {
	name: "Gateway: companions", manifests: gateway(shaped, https("a", "web")), want: "web [a.test x.test y.test] Issuer/ca Gateway",
}, {
	name: "Gateway: protocols",
	manifests: gateway(byCA,
		"{name: a, protocol: TLS, port: 1, hostname: a.test, tls: {mode: Terminate, certificateRefs: [{name: web}]}}",
		"{name: b, protocol: TLS, port: 2, hostname: b.test, tls: {mode: Passthrough, certificateRefs: [{name: passed}]}}",
		"{name: c, protocol: example.com/quic, port: 3, hostname: c.test, tls: {certificateRefs: [{name: custom}]}}"),
	want: "web [a.test] Issuer/ca Gateway",
}, {
	name:      "Gateway: ignored listeners",
	manifests: gateway(byCA+`, cert-manager.io/ignore-tls-listeners: "b, odd"`, https("a", "web"), https("b", "web"), listener("tls: {certificateRefs: [{name: own}]}")),
	want:      "web [a.test] Issuer/ca Gateway",
}, {
	name:      "Gateway: no hostname",
	manifests: gateway(byCA, https("a", "web"), listener("tls: {certificateRefs: [{name: api}]}")),
	want:      "web [a.test] Issuer/ca Gateway; BadConfig",
}, {
	name:      "Gateway: a Secret elsewhere",
	manifests: gateway(byCA, https("a", "web"), listener("hostname: b.test, tls: {certificateRefs: [{name: api}, {name: far, namespace: default}]}")),
	want:      "web [a.test] Issuer/ca Gateway; BadConfig",
}, {
	name:      "Gateway: not a Secret",
	manifests: gateway(byCA, https("a", "web"), listener("hostname: b.test, tls: {certificateRefs: [{name: api, kind: Vault, group: example.com}]}")),
	want:      "web [a.test] Issuer/ca Gateway; BadConfig",
}, {
	name: "Gateway: no annotation", manifests: gateway("", https("a", "web")),
}, {
	name: "Gateway: a bad duration", manifests: gateway(byCA+", cert-manager.io/duration: 90d", https("a", "web")), want: "BadConfig",
	difference: "cert-manager only logs the fault",
}, {
	name: "Gateway: tls-acme", manifests: gateway(`kubernetes.io/tls-acme: "true"`, https("a", "web")), want: "MisplacedAnnotation",
	difference: "an annotation that has no effect gets a Warning",
}, {
	name:       "Gateway: an unknown listener is ignored",
	manifests:  gateway(byCA+", cert-manager.io/ignore-tls-listeners: typo", https("a", "web")),
	want:       "web [a.test] Issuer/ca Gateway; BadConfig",
	difference: "an annotation that has no effect gets a Warning", theirs: "web [a.test] Issuer/ca Gateway",
}, {
	name:      "ListenerSet: its own issuer",
	manifests: gatewayAdmitting("from: Same", "cert-manager.io/cluster-issuer: other") + listenerSet(here, shaped, https("a", "web")),
	want:      "web [a.test x.test y.test] Issuer/ca ListenerSet",
}, {
	name:      "ListenerSet: the Gateway's issuer and no companion",
	manifests: listenerSet(here, "", https("a", "web")) + gatewayAdmitting("from: All", byOutside+", cert-manager.io/duration: 48h"),
	want:      "web [a.test] Outside/pca ListenerSet",
}, {
	name:      "ListenerSet: solved through the Gateway",
	manifests: gatewayAdmitting("from: Same", byCA) + listenerSet(here, `acme.cert-manager.io/http01-parentreffallback: "true"`, https("a", "web")),
	want:      "web [a.test] Issuer/ca ListenerSet",
}, {
	name: "ListenerSet: no issuer anywhere", manifests: gatewayAdmitting("from: Same", "") + listenerSet(here, "", https("a", "web")),
}, {
	name: "ListenerSet: not admitted", manifests: gateway(byCA) + listenerSet(here, "", https("a", "web")), want: "NotAllowed",
	difference: "cert-manager does not read allowedListeners", theirs: "web [a.test] Issuer/ca ListenerSet",
}, {
	name:       "ListenerSet: the Gateway has another kind of issuer",
	manifests:  gatewayAdmitting("from: Same", byOutside) + listenerSet(here, byCA, https("a", "web")),
	want:       "web [a.test] Issuer/ca ListenerSet",
	difference: "cert-manager joins the ListenerSet's name to the Gateway's kind", theirs: "web [a.test] Outside/ca ListenerSet",
}, {
	name: "ListenerSet: no Gateway yet", manifests: listenerSet(here, byCA, https("a", "web")), want: "web [a.test] Issuer/ca ListenerSet",
	difference: "one that names its issuer needs nothing of its Gateway",
}}

// outcome is what has become of a comparison's manifests in one cluster.
type outcome struct {
	certificates []cmapi.Certificate
	warnings     []string
}

func observe(t *testing.T, cluster *harness.Cluster, namespace string) (o outcome) {
	var certificates cmapi.CertificateList
	harness.Must(t, cluster.Client.List(t.Context(), &certificates, client.InNamespace(namespace)))
	for _, crt := range certificates.Items {
		delete(crt.Labels, certletv1.ManagedByLabel)
		owner := metav1.GetControllerOf(&crt)
		if owner.UID = ""; owner.Kind != "Ingress" {
			owner.BlockOwnerDeletion = nil // a difference: some API servers refuse it while the CRD is new
		}
		meta := metav1.ObjectMeta{Name: crt.Name, Labels: crt.Labels, Annotations: crt.Annotations, OwnerReferences: []metav1.OwnerReference{*owner}}
		o.certificates = append(o.certificates, cmapi.Certificate{ObjectMeta: meta, Spec: crt.Spec})
	}
	var events corev1.EventList
	harness.Must(t, cluster.Client.List(t.Context(), &events, client.InNamespace(namespace), client.MatchingFields{"type": corev1.EventTypeWarning}))
	for _, event := range events.Items {
		if !strings.HasPrefix(event.InvolvedObject.Kind, cmapi.CertificateKind) {
			o.warnings = append(o.warnings, event.Reason)
		}
	}
	return o
}

// String gives each Certificate's name, DNS names, issuer and owner, and then the reasons of the Warnings.
func (o outcome) String() string {
	var parts []string
	for _, crt := range o.certificates {
		parts = append(parts, fmt.Sprintf("%s %v %s/%s %s", crt.Name, crt.Spec.DNSNames, crt.Spec.IssuerRef.Kind, crt.Spec.IssuerRef.Name, crt.OwnerReferences[0].Kind))
	}
	return strings.Join(append(parts, slices.Compact(slices.Sorted(slices.Values(o.warnings)))...), "; ")
}

func (c comparison) check(ours, theirs outcome) error {
	wantTheirs := c.want
	if c.difference != "" {
		wantTheirs = c.theirs
	}
	if ours.String() != c.want || theirs.String() != wantTheirs {
		return fmt.Errorf("%s: certlet has %q, want %q; cert-manager has %q, want %q", c.name, ours, c.want, theirs, wantTheirs)
	}
	if diff := cmp.Diff(theirs.certificates, ours.certificates, cmpopts.EquateEmpty()); c.difference == "" && diff != "" {
		return fmt.Errorf("%s: the Certificates differ (-cert-manager +certlet):\n%s", c.name, diff)
	}
	return nil
}

func TestSameAsCertManager(t *testing.T) {
	t.Parallel()
	ours, theirs := harness.Start(t, harness.Options{NoControllers: true}), harness.StartCluster(t, harness.Options{NoControllers: true})
	ours.InstallGatewayAPI(t, "gateways", "listenersets")
	theirs.InstallGatewayAPI(t, "gateways", "listenersets")
	certManager := theirs.NewCertManager(t)
	certManager.Controller.Args = []string{"--gateway-api"}
	certManager.Install(t)

	namespaceOf := func(i int) string { return fmt.Sprint("case-", i) }
	for i, c := range comparisons {
		for _, cluster := range []*harness.Cluster{ours, theirs} {
			cluster.Create(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceOf(i)}})
			cluster.Apply(t, namespaceOf(i), c.manifests)
		}
	}
	checkAll := func() (err error) {
		for i, c := range comparisons {
			err = errors.Join(err, c.check(observe(t, ours, namespaceOf(i)), observe(t, theirs, namespaceOf(i))))
		}
		return err
	}
	harness.Eventually(t, "every outcome", checkAll)
	// certlet sends a Warning only when its problem has lasted three seconds.
	harness.Consistently(t, 4*time.Second, "nothing more happens", checkAll)
}
