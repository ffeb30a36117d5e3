package target

import (
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/problem"
)

// This file reads the annotations that ask for a bundle. The injector obeys them, and
// `certlet status` and `certlet doctor` report on them, so all three must read them alike.

const reasonInvalid = "InvalidReference"

// Injection is an annotation that asks for a target's bundle to be filled in.
type Injection struct {
	Annotation, Value string
	// Origin is the Secret, Certificate or certlet issuer whose roots the annotation asks for. It is
	// zero if the annotation is invalid, or asks for the CA of the API server or of the called Service.
	Origin objectref.Ref
	// Invalid says what is wrong with Value, or is nil.
	Invalid *problem.Problem
	// Key is the data key that gets the bundle, in a ConfigMap.
	Key string
}

// IsCertlets reports whether only certlet obeys the annotation, and cainjector does not.
func (i Injection) IsCertlets() bool { return !strings.HasPrefix(i.Annotation, "cert-manager.io/") }

// Injections lists all that an object of the kind asks for, cert-manager's annotation first.
// openShift is the controller's --openshift-annotations.
func (k Kind) Injections(object metav1.Object, openShift bool) []Injection {
	certlets := k.CertletInjections(object, openShift)
	if injection, ok := k.CainjectorInjection(object); ok {
		return append([]Injection{injection}, certlets...)
	}
	return certlets
}

// CainjectorInjection returns the one of cert-manager's annotations that cainjector would obey.
func (k Kind) CainjectorInjection(object metav1.Object) (_ Injection, ok bool) {
	if k == ConfigMap {
		return Injection{}, false
	}
	annotations := object.GetAnnotations()
	if value, ok := annotations[cmapi.WantInjectFromSecretAnnotation]; ok {
		return fromReference(cmapi.WantInjectFromSecretAnnotation, value, objectref.SecretKind), true
	}
	if value, ok := annotations[cmapi.WantInjectAnnotation]; ok {
		return fromReference(cmapi.WantInjectAnnotation, value, cmapi.CertificateKind), true
	}
	if value := annotations[cmapi.WantInjectAPIServerCAAnnotation]; value == "true" {
		return Injection{Annotation: cmapi.WantInjectAPIServerCAAnnotation, Value: value}, true
	}
	return Injection{}, false
}

// fromReference reads a value of the form NAMESPACE/NAME.
func fromReference(annotation, value, kind string) Injection {
	injection := Injection{Annotation: annotation, Value: value}
	namespace, name, _ := strings.Cut(value, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) == 0 {
		injection.Origin = objectref.New(kind, namespace, name)
		return injection
	}
	hint := ""
	if strings.ContainsAny(value, "${") || strings.Contains(value, "_NAME") {
		hint = ". It looks like a variable that kustomize or Helm did not replace"
	}
	injection.Invalid = problem.New(reasonInvalid, "%s is %q, and must be NAMESPACE/NAME%s", annotation, value, hint)
	return injection
}

// CertletInjections lists the annotations that only certlet obeys. A ConfigMap can have one for each of
// two keys. Any other target can name an issuer and then a serving Secret, and trusts both, as it
// must while its server moves from a Secret to pod certificates.
func (k Kind) CertletInjections(object metav1.Object, openShift bool) []Injection {
	annotations := object.GetAnnotations()
	var asked []Injection
	if value, ok := annotations[certletv1.InjectAnnotation]; ok && value != "false" {
		asked = append(asked, k.fromInject(object.GetNamespace(), value))
	}
	fromOpenShift := Injection{Annotation: certletv1.OpenShiftInjectAnnotation, Value: annotations[certletv1.OpenShiftInjectAnnotation]}
	openShift = openShift && strings.EqualFold(fromOpenShift.Value, "true")

	switch secret, serving := annotations[certletv1.ServingSecretAnnotation]; {
	case k == ConfigMap && openShift:
		fromOpenShift.Origin, fromOpenShift.Key = objectref.DefaultIssuer, OpenShiftConfigMapKey
		return append(asked, fromOpenShift)
	case k != ConfigMap && serving:
		if annotations[certletv1.InjectAnnotation] == "true" {
			asked = nil // the serving Secret says which CA the called Service has
		}
		return append(asked, Injection{Annotation: certletv1.ServingSecretAnnotation, Value: secret})
	case k != ConfigMap && openShift && len(asked) == 0:
		return []Injection{fromOpenShift}
	default:
		return asked
	}
}

// fromInject reads a value of certlet.dev/inject other than "false".
func (k Kind) fromInject(namespace, value string) Injection {
	injection := Injection{Annotation: certletv1.InjectAnnotation, Value: value}
	if k == ConfigMap {
		injection.Key = ConfigMapKey
	}
	switch issuer, _ := issuerref.Parse(value); {
	case issuer.Kind == certletv1.ClusterIssuerKind:
		injection.Origin = objectref.New(issuer.Kind, "", issuer.Name)
	case k != ConfigMap && value == "true":
	case k != ConfigMap:
		injection.Invalid = problem.New(reasonInvalid, `%s is %q, and on a %s must be "true" or %s/NAME; only a ConfigMap can name a %s`,
			certletv1.InjectAnnotation, value, k, certletv1.ClusterIssuerKind, certletv1.IssuerKind)
	case value == "true":
		injection.Origin = objectref.DefaultIssuer
	case issuer.Kind == certletv1.IssuerKind:
		injection.Origin = objectref.New(issuer.Kind, namespace, issuer.Name)
	case len(validation.IsDNS1123Subdomain(value)) == 0:
		injection.Origin = objectref.New(cmapi.CertificateKind, namespace, value)
	default:
		injection.Invalid = problem.New(reasonInvalid, `%s is %q, and must be "true", %s/NAME or, in this namespace, %s/NAME or the name of a Certificate`,
			certletv1.InjectAnnotation, value, certletv1.ClusterIssuerKind, certletv1.IssuerKind)
	}
	return injection
}

// configMapKeys lists the keys that a ConfigMap's annotations are about, whatever their values.
func configMapKeys(annotations map[string]string) []string {
	var keys []string
	if _, ok := annotations[certletv1.InjectAnnotation]; ok {
		keys = append(keys, ConfigMapKey)
	}
	if _, ok := annotations[certletv1.OpenShiftInjectAnnotation]; ok {
		keys = append(keys, OpenShiftConfigMapKey)
	}
	return keys
}
