package target

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestInjections(t *testing.T) {
	const (
		inject     = "certlet.dev/inject="
		serving    = "certlet.dev/serving-secret=tls"
		openShift  = "service.beta.openshift.io/inject-cabundle=True"
		fromCA     = "cert-manager.io/inject-ca-from="
		fromSecret = "cert-manager.io/inject-ca-from-secret="
	)
	for _, test := range []struct {
		kind              Kind
		annotations, want string
	}{
		{Validating, inject + "false", ""},
		{Validating, inject + "true", "inject"},
		{Validating, inject + "true " + serving, "serving-secret"},
		{Validating, inject + "false " + serving, "serving-secret"},
		{Validating, inject + "CertletClusterIssuer/pods " + serving, "CertletClusterIssuer/pods, serving-secret"},
		{Validating, inject + "CertletIssuer/own", "invalid"},
		{Validating, inject + "tls", "invalid"},
		{Validating, openShift, "inject-cabundle"},
		{Validating, openShift + " " + inject + "CertletClusterIssuer/pods", "CertletClusterIssuer/pods"},
		{CRD, fromCA + "shop/tls " + inject + "true", "Certificate/shop/tls, inject"},
		{CRD, fromCA + "shop/tls " + fromSecret + "shop/ca", "Secret/shop/ca"},
		{CRD, fromCA + "shop/tls " + fromSecret + "ca", "invalid"},
		{CRD, "cert-manager.io/inject-apiserver-ca=true", "inject-apiserver-ca"},
		{CRD, "cert-manager.io/inject-apiserver-ca=false", ""},
		{ConfigMap, fromCA + "shop/tls " + serving, ""},
		{ConfigMap, inject + "true", "CertletClusterIssuer/default in ca.crt"},
		{ConfigMap, inject + "CertletIssuer/own", "CertletIssuer/shop/own in ca.crt"},
		{ConfigMap, inject + "Issuer/own", "invalid in ca.crt"},
		{ConfigMap, inject, "invalid in ca.crt"},
		{ConfigMap, inject + "tls " + openShift, "Certificate/shop/tls in ca.crt, CertletClusterIssuer/default in service-ca.crt"},
	} {
		object := &metav1.ObjectMeta{Namespace: "shop"}
		for annotation := range strings.FieldsSeq(test.annotations) {
			key, value, _ := strings.Cut(annotation, "=")
			metav1.SetMetaDataAnnotation(object, key, value)
		}
		var got []string
		for _, injection := range test.kind.Injections(object, true) {
			got = append(got, summarize(injection))
		}
		if got := strings.Join(got, ", "); got != test.want {
			t.Errorf("a %s with %s: got %q, want %q", test.kind, test.annotations, got, test.want)
		}
		if test.annotations == openShift && len(test.kind.Injections(object, false)) > 0 {
			t.Error("OpenShift's annotation counts without --openshift-annotations")
		}
	}
}

// summarize gives the origin or, if there is none, the annotation's name without its prefix.
func summarize(injection Injection) string {
	_, text, _ := strings.Cut(injection.Annotation, "/")
	if injection.Invalid != nil {
		text = "invalid"
	} else if injection.Origin.Name != "" {
		text = injection.Origin.String()
	}
	if injection.Key != "" {
		text += " in " + injection.Key
	}
	return text
}
