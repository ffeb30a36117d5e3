package misplaced

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestMisplaced(t *testing.T) {
	const (
		serving = "certlet.dev/serving-secret=tls "
		issued  = "cert-manager.io/certificate-name=tls "
	)
	for _, test := range []struct {
		place
		// annotations are KEY=VALUE, and want has the keys that get a Warning.
		annotations, want string
	}{
		{place{kind: "Service"}, serving + "certlet.dev/issuer=Issuer/a certlet.dev/adopt=true cert-manager.io/usages=a certlet.dev/delete-secret=true example.com/a=b", ""},
		{place{kind: "Service"}, serving + "cert-manager.io/cluster-issuer=a certlet.dev/delete-secret=false certlet.dev/inject=true", "cert-manager.io/cluster-issuer certlet.dev/delete-secret certlet.dev/inject"},
		{place{kind: "Service"}, "certlet.dev/issuer=Issuer/a certlet.dev/adopt=true cert-manager.io/duration=1h", "cert-manager.io/duration certlet.dev/adopt certlet.dev/issuer"},
		{place{kind: "Service"}, "certlet.dev/services=web certlet.dev/restart=true", "certlet.dev/restart certlet.dev/services"},
		{place{kind: "Service", openShift: true}, "service.beta.openshift.io/serving-cert-secret-name=tls certlet.dev/issuer=Issuer/a", ""},
		{place{kind: "Service", openShift: true}, "service.beta.openshift.io/inject-cabundle=true", "service.beta.openshift.io/inject-cabundle"},
		{place{kind: "Service"}, "service.beta.openshift.io/inject-cabundle=true", ""},

		{place{kind: "ConfigMap"}, "certlet.dev/inject=true certlet.dev/issuer=CertletIssuer/a", "certlet.dev/issuer"},
		{place{kind: "ConfigMap"}, serving + "cert-manager.io/inject-ca-from=a/b", "cert-manager.io/inject-ca-from certlet.dev/serving-secret"},
		{place{kind: "ValidatingWebhookConfiguration"}, serving + "certlet.dev/inject=true cert-manager.io/inject-ca-from=a/b cert-manager.io/duration=1h", ""},
		{place{kind: "APIService"}, "certlet.dev/inject=true certlet.dev/issuer=Issuer/a", "certlet.dev/issuer"},
		{place{kind: "CustomResourceDefinition", callsNothing: true}, serving + "cert-manager.io/inject-ca-from=a/b", "certlet.dev/serving-secret"},

		{place{kind: "Secret"}, issued + serving + "cert-manager.io/alt-names=a cert-manager.io/issuer-kind=Issuer cert-manager.io/allow-direct-injection=true", ""},
		{place{kind: "Secret"}, issued + "certlet.dev/distrust=ab certlet.dev/inject=true", "certlet.dev/distrust certlet.dev/inject"},
		{place{kind: "Secret"}, serving, "certlet.dev/serving-secret"},
		{place{kind: "Certificate"}, serving + "certlet.dev/follow-ca=false certlet.dev/distrust=ab certlet.dev/delete-secret=true cert-manager.io/issue-temporary-certificate=true", ""},
		{place{kind: "Certificate"}, "certlet.dev/serving-secret=other certlet.dev/rotate=ab cert-manager.io/allow-direct-injection=true", "cert-manager.io/allow-direct-injection certlet.dev/rotate certlet.dev/serving-secret"},
		{place{kind: "CertificateImport"}, "certlet.dev/adopt=true certlet.dev/delete-secret=true certlet.dev/distrust=ab", "certlet.dev/distrust"},
		{place{kind: "CertletIssuer"}, "certlet.dev/rotate=ab certlet.dev/distrust=ab certlet.dev/follow-ca=false", "certlet.dev/follow-ca"},
		{place{kind: "Issuer"}, "certlet.dev/rotate=ab certlet.dev/distrust=ab", "certlet.dev/distrust certlet.dev/rotate"},

		{place{kind: "Ingress"}, "kubernetes.io/tls-acme=true cert-manager.io/duration=1h cert-manager.io/issuer-kind=A", ""},
		{place{kind: "Ingress"}, "cert-manager.io/issuer=a cert-manager.io/ignore-tls-listeners=a certlet.dev/issuer=Issuer/a", "cert-manager.io/ignore-tls-listeners certlet.dev/issuer"},
		{place{kind: "Gateway"}, "kubernetes.io/tls-acme=true cert-manager.io/duration=1h", "cert-manager.io/duration kubernetes.io/tls-acme"},
		{place{kind: "ListenerSet"}, "cert-manager.io/duration=1h cert-manager.io/ignore-tls-listeners=a", ""},
	} {
		meta := &metav1.ObjectMeta{Name: "tls"}
		for pair := range strings.FieldsSeq(test.annotations) {
			key, value, _ := strings.Cut(pair, "=")
			metav1.SetMetaDataAnnotation(meta, key, value)
		}
		test.Object = meta
		var got []string
		for _, fault := range test.misplaced() {
			got = append(got, strings.Fields(fault.Message)[0])
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("a %s with %s: got %q, want %q", test.kind, test.annotations, got, test.want)
		}
	}
}
