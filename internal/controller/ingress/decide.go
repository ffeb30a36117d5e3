package ingress

import (
	"maps"
	"net"
	"slices"

	cmacme "github.com/cert-manager/cert-manager/pkg/apis/acme/v1"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/validate"
)

const reasonBadConfig = "BadConfig"

var ingressKind = networkingv1.SchemeGroupVersion.WithKind("Ingress")

// plan is what an Ingress asks for.
type plan struct {
	wanted []*cmapi.Certificate
	// keep has the Secret of every entry, faulty ones too, so that a typo
	// deletes no Certificate.
	keep     []string
	problems []*problem.Problem
}

// decide makes one Certificate of each entry in spec.tls, named after its Secret.
func decide(ingress *networkingv1.Ingress, defaultIssuer cmmeta.IssuerReference) plan {
	var p plan
	uses := map[string]int{}
	for _, tls := range ingress.Spec.TLS {
		p.keep = append(p.keep, tls.SecretName)
		uses[tls.SecretName]++
	}
	complain := func(format string, args ...any) {
		p.problems = append(p.problems, problem.New(reasonBadConfig, format, args...))
	}
	spec, err := template(ingress.Annotations, defaultIssuer)
	if err != nil {
		complain("No Certificate is made or changed: %v", err)
		return p
	}
	for i, tls := range ingress.Spec.TLS {
		if tls.SecretName == "" || len(tls.Hosts) == 0 {
			complain("spec.tls[%d] gets no Certificate; give it both hosts and a secretName", i)
			continue
		}
		if uses[tls.SecretName] > 1 {
			complain("Secret %q is in %d entries of spec.tls, and gets no Certificate; list all its hosts in one", tls.SecretName, uses[tls.SecretName])
			continue
		}
		crt := certificateFor(ingress, tls, *spec.DeepCopy())
		if err := validate.Certificate(&crt.Spec); err != nil {
			complain("Certificate %q would be invalid: %v. Correct the Ingress's annotations", crt.Name, err)
			continue
		}
		p.wanted = append(p.wanted, crt)
	}
	return p
}

func certificateFor(ingress *networkingv1.Ingress, tls networkingv1.IngressTLS, spec cmapi.CertificateSpec) *cmapi.Certificate {
	var names, addresses []string
	seen := map[string]bool{}
	for _, host := range tls.Hosts {
		switch {
		case seen[host]:
		case net.ParseIP(host) != nil:
			addresses = append(addresses, host)
		default:
			names = append(names, host)
		}
		seen[host] = true
	}
	spec.SecretName = tls.SecretName
	spec.DNSNames, spec.IPAddresses = slices.Concat(names, spec.DNSNames), slices.Concat(addresses, spec.IPAddresses)
	return &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       ingress.Namespace,
			Name:            tls.SecretName,
			Labels:          labels.Merge(kube.WithoutTrackingLabels(ingress.Labels), labels.Set{certletv1.ManagedByLabel: certletv1.ManagedBy}),
			Annotations:     solverAnnotations(ingress),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(ingress, ingressKind)},
		},
		Spec: spec,
	}
}

// solverAnnotations are for ACME, which certlet does not serve. certlet sets them
// because cert-manager does so only when it creates a Certificate, and would not add
// them if it took this one over.
func solverAnnotations(ingress *networkingv1.Ingress) map[string]string {
	annotations := map[string]string{
		cmacme.ACMECertificateHTTP01IngressClassOverride:     ingress.Annotations[cmapi.IngressACMEIssuerHTTP01IngressClassAnnotationKey],
		cmacme.ACMECertificateHTTP01IngressClassNameOverride: ingress.Annotations[cmapi.IngressACMEIssuerHTTP01IngressClassNameAnnotationKey],
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	if ingress.Annotations[cmacme.IngressEditInPlaceAnnotationKey] == "true" {
		annotations[cmacme.ACMECertificateHTTP01IngressNameOverride] = ingress.Name
		annotations[cmapi.IssueTemporaryCertificateAnnotation] = "true"
	}
	return annotations
}

// updated returns current with all that an Ingress can express taken from
// wanted. The rest, such as keystores, may be set on the Certificate itself.
func updated(current, wanted *cmapi.Certificate) *cmapi.Certificate {
	next := current.DeepCopy()
	next.Labels = maps.Clone(wanted.Labels)
	if current.Labels[certletv1.ManagedByLabel] != certletv1.ManagedBy {
		// cert-manager made it, so it must not get the label by which `certlet uninstall
		// --purge` deletes it.
		delete(next.Labels, certletv1.ManagedByLabel)
	}
	to, from := &next.Spec, wanted.Spec
	to.SecretName, to.SecretTemplate, to.IssuerRef = from.SecretName, from.SecretTemplate, from.IssuerRef
	to.CommonName, to.Subject = from.CommonName, from.Subject
	to.DNSNames, to.IPAddresses, to.EmailAddresses = from.DNSNames, from.IPAddresses, from.EmailAddresses
	to.Duration, to.RenewBefore, to.RenewBeforePercentage = from.Duration, from.RenewBefore, from.RenewBeforePercentage
	to.Usages, to.PrivateKey, to.RevisionHistoryLimit = from.Usages, from.PrivateKey, from.RevisionHistoryLimit
	return next
}
