package ingress

import (
	"maps"
	"slices"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

var noDefault = cmmeta.IssuerReference{Kind: "Issuer", Group: "cert-manager.io"}

type pairs = map[string]string

// ingress puts cert-manager.io/ before each annotation that has no prefix.
func ingress(annotations pairs, tls ...networkingv1.IngressTLS) frontend {
	full := pairs{}
	for key, value := range annotations {
		if !strings.Contains(key, "/") {
			key = "cert-manager.io/" + key
		}
		full[key] = value
	}
	if tls == nil {
		tls = []networkingv1.IngressTLS{tlsEntry("shop-tls", "shop.example")}
	}
	return fromIngress(&networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1", Annotations: full},
		Spec:       networkingv1.IngressSpec{TLS: tls},
	})
}

func tlsEntry(secret string, hosts ...string) networkingv1.IngressTLS {
	return networkingv1.IngressTLS{SecretName: secret, Hosts: hosts}
}

func only(t *testing.T, p plan) *cmapi.Certificate {
	t.Helper()
	if len(p.wanted) != 1 || len(p.problems) > 0 {
		t.Fatalf("got %d Certificates and the problems %v, want one and none", len(p.wanted), p.problems)
	}
	return p.wanted[0]
}

var everyAnnotation = pairs{
	"issuer": "ca", "common-name": "shop", "alt-names": "a.example, b.example", "ip-sans": "192.0.2.2", "email-sans": "ops@shop.example",
	"subject-organizations": `"Shop, Inc.",Other`, "subject-organizationalunits": "Web", "subject-countries": "SE", "subject-provinces": "P",
	"subject-localities": "L", "subject-postalcodes": "1", "subject-streetaddresses": "S", "subject-serialnumber": "7",
	"duration": "48h", "renew-before": "1h", "revision-history-limit": "3", "usages": "server auth, client auth",
	"private-key-algorithm": "ECDSA", "private-key-size": "384", "private-key-encoding": "PKCS8", "private-key-rotation-policy": "Never",
	"secret-template": `{"labels": {"a": "b"}}`,
}

func TestEveryAnnotation(t *testing.T) {
	got := only(t, decide(ingress(everyAnnotation, tlsEntry("shop-tls", "shop.example", "192.0.2.1", "shop.example")), noDefault))
	var want cmapi.CertificateSpec
	if err := yaml.UnmarshalStrict([]byte(`
secretName: shop-tls
issuerRef: {name: ca, kind: Issuer, group: cert-manager.io}
commonName: shop
dnsNames: [shop.example, a.example, b.example]
ipAddresses: [192.0.2.1, 192.0.2.2]
emailAddresses: [ops@shop.example]
subject: {organizations: ["Shop, Inc.", Other], organizationalUnits: [Web], countries: [SE], provinces: [P],
  localities: [L], postalCodes: ["1"], streetAddresses: [S], serialNumber: "7"}
duration: 48h
renewBefore: 1h
revisionHistoryLimit: 3
usages: [server auth, client auth]
privateKey: {algorithm: ECDSA, size: 384, encoding: PKCS8, rotationPolicy: Never}
secretTemplate: {labels: {a: b}}
`), &want); err != nil {
		t.Fatal(err)
	}
	if !equality.Semantic.DeepEqual(got.Spec, want) {
		t.Errorf("got %+v\nwant %+v", got.Spec, want)
	}
}

func TestIssuer(t *testing.T) {
	type ref = cmmeta.IssuerReference
	fallback := ref{Name: "corp", Kind: "ClusterIssuer", Group: "cert-manager.io"}
	for _, tc := range []struct {
		annotations pairs
		want        ref
	}{
		{pairs{"kubernetes.io/tls-acme": "true"}, fallback},
		{pairs{"issuer": "ca"}, ref{Name: "ca", Kind: "Issuer", Group: "cert-manager.io"}},
		{pairs{"cluster-issuer": "ca"}, ref{Name: "ca", Kind: "ClusterIssuer", Group: "cert-manager.io"}},
		{pairs{"issuer": "ca", "issuer-kind": "CertletIssuer", "issuer-group": "certlet.dev"}, ref{Name: "ca", Kind: "CertletIssuer", Group: "certlet.dev"}},
	} {
		in := ingress(tc.annotations)
		if got := only(t, decide(in, fallback)).Spec.IssuerRef; got != tc.want || !in.asks {
			t.Errorf("%v: got %v and asks = %t, want %v", tc.annotations, got, in.asks, tc.want)
		}
	}
	if ingress(pairs{"kubernetes.io/tls-acme": "false", "duration": "48h"}).asks {
		t.Error("an Ingress that names no issuer asks for Certificates")
	}
}

func TestBadAnnotationsChangeNothing(t *testing.T) {
	for want, annotations := range map[string]pairs{
		"--default-issuer-name":              {"kubernetes.io/tls-acme": "true"},
		"excludes cert-manager.io/issuer;":   {"cluster-issuer": "ca", "issuer": "ca"},
		"excludes cert-manager.io/issuer-ki": {"cluster-issuer": "ca", "issuer-kind": "Other"},
		`duration: found "90d"`:              {"issuer": "ca", "duration": "90d"},
		`found "4294967297"`:                 {"issuer": "ca", "revision-history-limit": "4294967297"},
		"one line of CSV":                    {"issuer": "ca", "subject-countries": `"SE`},
		`found "{\"label\": {}}"`:            {"issuer": "ca", "secret-template": `{"label": {}}`},
		`found "{} {}"`:                      {"issuer": "ca", "secret-template": `{} {}`},
		"spec.usages[0]":                     {"issuer": "ca", "usages": "serving"},
		"spec.privateKey.size":               {"issuer": "ca", "private-key-size": "512"},
		"spec.renewBeforePercentage":         {"issuer": "ca", "renew-before-percentage": "100"},
	} {
		in := ingress(annotations)
		p := decide(in, noDefault)
		if len(p.wanted) > 0 || !slices.Equal(in.named, []string{"shop-tls"}) || len(p.problems) != 1 || !strings.Contains(p.problems[0].Message, want) {
			t.Errorf("%v: got %+v, want the Certificate kept as it is and a problem with %q", annotations, p, want)
		}
	}
}

func TestABadEntryHoldsUpNoOther(t *testing.T) {
	p := decide(ingress(pairs{"issuer": "ca"},
		tlsEntry("twice", "a.example"), tlsEntry("no-hosts"), tlsEntry("", "b.example"), tlsEntry("good", "c.example"), tlsEntry("twice", "d.example")), noDefault)
	if len(p.wanted) != 1 || p.wanted[0].Name != "good" || len(p.problems) != 4 {
		t.Errorf("got %+v, want only the Certificate good, and a problem for each other entry", p)
	}
}

func TestEditInPlaceAsksForATemporaryCertificate(t *testing.T) {
	got := only(t, decide(ingress(pairs{"issuer": "ca", "acme.cert-manager.io/http01-edit-in-place": "true"}), noDefault)).Annotations
	if want := (pairs{"cert-manager.io/issue-temporary-certificate": "true", "acme.cert-manager.io/http01-override-ingress-name": "web"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUpdated(t *testing.T) {
	plain, full := only(t, decide(ingress(pairs{"issuer": "old"}), noDefault)), only(t, decide(ingress(everyAnnotation), noDefault))
	if !equality.Semantic.DeepEqual(updated(plain, full), full) || !equality.Semantic.DeepEqual(updated(full, plain), plain) {
		t.Error("an update does not carry over every annotation")
	}

	inherited := plain.DeepCopy()
	inherited.Labels = nil
	inherited.Spec.AdditionalOutputFormats = []cmapi.CertificateAdditionalOutputFormat{{Type: "DER"}}
	if got := updated(inherited, plain); !equality.Semantic.DeepEqual(got, inherited) {
		t.Errorf("a Certificate that cert-manager made and a user added to becomes %+v", got)
	}
}
