package misplaced

import (
	"maps"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/companion"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/target"
)

// place is an object that has annotations.
type place struct {
	kind string
	metav1.Object
	// openShift tells that OpenShift's spellings are certlet's to act on.
	openShift bool
	// callsNothing marks a CRD with no conversion webhook, or an APIService with no Service.
	callsNothing bool
}

func (p place) is(kinds ...string) bool { return slices.Contains(kinds, p.kind) }

func (p place) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { _, ok := p.GetAnnotations()[key]; return ok })
}

func (p place) isOfCallerKind() bool { return slices.Contains(target.Callers, target.Kind(p.kind)) }

func (p place) isCaller() bool { return p.isOfCallerKind() && !p.callsNothing }

func (p place) isTarget() bool { return p.isCaller() || p.is(string(target.ConfigMap)) }

func (p place) isCertletIssuer() bool { return p.is(certletv1.IssuerKind, certletv1.ClusterIssuerKind) }

func (p place) isApplicant() bool {
	return p.is("Service") && p.has(target.ServiceAnnotation(p.GetAnnotations(), p.openShift)) || p.isCaller() && p.has(certletv1.ServingSecretAnnotation)
}

func (p place) isFrontend() bool { return p.is("Ingress", "Gateway", "ListenerSet") }

// mayAskForCertificates is true of any ListenerSet, which can take its Gateway's issuer.
func (p place) mayAskForCertificates() bool {
	return p.is("ListenerSet") || p.is("Ingress") && p.has(kube.DefaultIssuerAnnotation) ||
		p.isFrontend() && p.has(cmapi.IngressIssuerNameAnnotationKey, cmapi.IngressClusterIssuerNameAnnotationKey)
}

// isIssuedSecret holds for a copy of one too. Its annotations describe its certificate and
// where that came from, in keys that elsewhere ask for something.
func (p place) isIssuedSecret() bool {
	return p.is("Secret") && p.has(cmapi.CertificateNameKey, cmapi.IssuerKindAnnotationKey, certletv1.ImportNameAnnotation)
}

const callers = "a webhook configuration, a CRD with a conversion webhook or an aggregated APIService"

// home says where an annotation has an effect, and whether p is such a place. It has no
// objection to an annotation that certlet does not know.
func home(key string, p place) (where string, here bool) {
	switch key {
	case certletv1.ServingSecretAnnotation:
		// certlet also marks with it the Certificate and the Secret that it makes for an applicant.
		marked := p.isIssuedSecret() || p.is(cmapi.CertificateKind) && p.GetAnnotations()[key] == p.GetName()
		return "on a Service, or on " + callers, p.is("Service") || p.isCaller() || marked
	case certletv1.InjectAnnotation:
		return "on a ConfigMap, or on " + callers, p.isTarget()
	case certletv1.IssuerAnnotation:
		return "beside " + certletv1.ServingSecretAnnotation, p.isApplicant()
	case certletv1.AdoptAnnotation:
		return "beside " + certletv1.ServingSecretAnnotation + ", or on a CertificateImport", p.isApplicant() || p.is(certletv1.CertificateImportKind)
	case certletv1.DeleteSecretAnnotation:
		// An applicant's Secret always goes with it, so there "true" says no more than what happens.
		return "on a Certificate or CertificateImport", p.is(cmapi.CertificateKind, certletv1.CertificateImportKind) || p.isApplicant() && p.GetAnnotations()[key] == "true"
	case certletv1.FollowCAAnnotation:
		return "on a Certificate", p.is(cmapi.CertificateKind)
	case certletv1.RotateAnnotation, certletv1.CARequestAnnotation:
		return "on a CertletIssuer or CertletClusterIssuer", p.isCertletIssuer()
	case certletv1.DistrustAnnotation:
		return "on a CertletIssuer, a CertletClusterIssuer or a Certificate", p.isCertletIssuer() || p.is(cmapi.CertificateKind)
	case certletv1.RestartAnnotation:
		return "on a Deployment, StatefulSet or DaemonSet", false // the restart controller looks at those

	case certletv1.ServicesAnnotation:
		return "among the userAnnotations of a pod's podCertificate volume", false
	case certletv1.OpenShiftServingSecretAnnotation:
		return "on a Service", !p.openShift || p.is("Service")
	case certletv1.OpenShiftInjectAnnotation:
		return "on a ConfigMap, or on " + callers, !p.openShift || p.isTarget()

	case cmapi.WantInjectAnnotation, cmapi.WantInjectFromSecretAnnotation, cmapi.WantInjectAPIServerCAAnnotation:
		// Many operators put these on every CRD that they ship, in case it gains a conversion webhook.
		return "on " + callers + "; a ConfigMap takes " + certletv1.InjectAnnotation, p.isOfCallerKind()
	case cmapi.AllowsInjectionFromSecretAnnotation:
		return "on a Secret; a Certificate takes it in spec.secretTemplate", p.is("Secret")
	case cmapi.IssueTemporaryCertificateAnnotation:
		return "on a Certificate", p.is(cmapi.CertificateKind)
	case cmapi.IngressIssuerNameAnnotationKey, cmapi.IngressClusterIssuerNameAnnotationKey:
		return "on an Ingress, Gateway or ListenerSet; beside " + certletv1.ServingSecretAnnotation + ", use " + certletv1.IssuerAnnotation, p.isFrontend()
	case kube.DefaultIssuerAnnotation:
		return "on an Ingress; a Gateway or ListenerSet takes " + cmapi.IngressIssuerNameAnnotationKey, !p.isFrontend() || p.is("Ingress")
	case cmapi.CertificateIgnoreTLSListeners:
		return "on a Gateway or ListenerSet", p.is("Gateway", "ListenerSet")
	case cmapi.IssuerKindAnnotationKey, cmapi.IssuerGroupAnnotationKey:
		return "on an Ingress, Gateway or ListenerSet that names an issuer", p.mayAskForCertificates() || p.isIssuedSecret()
	default:
		return "beside " + certletv1.ServingSecretAnnotation + ", or on an Ingress, Gateway or ListenerSet that names an issuer",
			!companion.Is(key) || p.isApplicant() || p.mayAskForCertificates() || p.isIssuedSecret()
	}
}

// misplaced has a Problem for each annotation that has no effect where it is.
func (p place) misplaced() []*problem.Problem {
	var problems []*problem.Problem
	for _, key := range slices.Sorted(maps.Keys(p.GetAnnotations())) {
		if where, here := home(key, p); !here {
			problems = append(problems, problem.New("MisplacedAnnotation", "%s has no effect here. It works %s", key, where))
		}
	}
	return problems
}
