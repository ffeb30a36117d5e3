package serving

import (
	"cmp"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/companion"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/target"
)

// Reasons of the Warnings on an annotated object.
const (
	reasonInvalid           = "InvalidAnnotation"
	reasonUnresolved        = "UnresolvedReference"
	reasonIssuerConflict    = "IssuerConflict"
	reasonCompanionConflict = "CompanionConflict"
	reasonNotIssued         = "CertificateNotIssued"
	reasonNameTaken         = "CertificateNameTaken"
	reasonWriteFailed       = "CertificateNotWritten"
)

// applicant is a Service or target with a serving-secret annotation, and what it asks of
// one Secret.
type applicant struct {
	meta *metav1.PartialObjectMetadata
	// hosts are the Services whose DNS names the certificate should have.
	hosts []host
	// owners are to own the Certificate, which is garbage-collected once all are gone.
	owners []metav1.OwnerReference
}

func (a applicant) String() string { return a.meta.Kind + " " + a.meta.Name }

func (a applicant) adopts() bool { return a.meta.Annotations[certletv1.AdoptAnnotation] == "true" }

func (a applicant) isTarget() bool { return a.meta.Kind != serviceKind }

func (a applicant) companions() companion.Set { return companion.In(a.meta.Annotations) }

// byAge puts the oldest applicant first.
func byAge(a, b applicant) int {
	return cmp.Or(a.meta.CreationTimestamp.Compare(b.meta.CreationTimestamp.Time), cmp.Compare(a.String(), b.String()))
}

// secretNameOf returns the Secret that obj asks for. It is empty if obj asks
// for none, or has a Problem.
func secretNameOf(obj metav1.Object, openShift bool) (string, *problem.Problem) {
	annotation := certletv1.ServingSecretAnnotation
	if obj.GetNamespace() != "" {
		annotation = target.ServiceAnnotation(obj.GetAnnotations(), openShift)
	}
	switch name, asks := obj.GetAnnotations()[annotation]; {
	case !asks:
		return "", nil
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return "", problem.New(reasonInvalid, "%s is %q, and must be a Secret's name with no namespace: at most 253 lower-case letters, digits, '-' and '.'", annotation, name)
	case authority.IsSecretName(name):
		return "", problem.New(reasonInvalid, "%s is %q, which is reserved for a certlet issuer's CA; choose another name", annotation, name)
	default:
		return name, nil
	}
}

// unclear reports whether obj asks for a Secret in a way that certlet cannot act
// on: by an invalid name, or in OpenShift's spelling while that is off, as in a
// `certlet run --once` that was not given the Deployment's flags.
func unclear(obj metav1.Object, openShift bool) bool {
	name, _ := secretNameOf(obj, openShift)
	ignored, fault := secretNameOf(obj, true)
	return name == "" && (ignored != "" || fault != nil)
}

// issuerOf returns the issuer that obj asks for.
func issuerOf(obj metav1.Object) (cmmeta.IssuerReference, *problem.Problem) {
	value, set := obj.GetAnnotations()[certletv1.IssuerAnnotation]
	if !set {
		return issuerref.Default, nil
	}
	ref, ok := issuerref.Parse(value)
	if !ok {
		return cmmeta.IssuerReference{}, problem.New(reasonInvalid, "%s is %q, and must be KIND/NAME, where KIND is %s, %s, %s or %s",
			certletv1.IssuerAnnotation, value, certletv1.IssuerKind, certletv1.ClusterIssuerKind, cmapi.IssuerKind, cmapi.ClusterIssuerKind)
	}
	return ref, nil
}

// checkCalled refuses a reference that no Service can have. The API server
// accepts any text there, and it must not end up in a certificate.
func checkCalled(service client.ObjectKey) *problem.Problem {
	if len(validation.IsDNS1123Label(service.Name))+len(validation.IsDNS1123Label(service.Namespace)) == 0 {
		return nil
	}
	return problem.New(reasonUnresolved, "It calls Service %q in namespace %q, and both must be DNS labels; correct the reference", service.Name, service.Namespace)
}
