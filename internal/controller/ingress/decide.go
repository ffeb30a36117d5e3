package ingress

import (
	"maps"
	"net"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/validate"
)

// plan is what a frontend asks for.
type plan struct {
	wanted   []*cmapi.Certificate
	problems []*problem.Problem
}

// decide makes one Certificate of each entry, named after its Secret.
func decide(f frontend, defaultIssuer cmmeta.IssuerReference) plan {
	p := plan{problems: slices.Clone(f.notes)}
	if !f.asks {
		return p
	}
	spec, err := template(f.annotations, defaultIssuer)
	if err != nil {
		p.problems = append(p.problems, badConfig("No Certificate is made or changed: %v", err))
		return p
	}
	p.problems = append(p.problems, f.skipped...)
	for _, e := range f.entries {
		crt := certificateFor(f, e, *spec.DeepCopy())
		if err := validate.Certificate(&crt.Spec); err != nil {
			p.problems = append(p.problems, badConfig("Certificate %q would be invalid: %v. Correct the %s's annotations", crt.Name, err, f.owner.Kind))
			continue
		}
		p.wanted = append(p.wanted, crt)
	}
	return p
}

func certificateFor(f frontend, e entry, spec cmapi.CertificateSpec) *cmapi.Certificate {
	var names, addresses []string
	seen := map[string]bool{}
	for _, host := range e.hosts {
		switch {
		case seen[host]:
		case net.ParseIP(host) != nil:
			addresses = append(addresses, host)
		default:
			names = append(names, host)
		}
		seen[host] = true
	}
	spec.SecretName = e.secret
	spec.DNSNames, spec.IPAddresses = slices.Concat(names, spec.DNSNames), slices.Concat(addresses, spec.IPAddresses)
	return &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       f.object.GetNamespace(),
			Name:            e.secret,
			Labels:          labels.Merge(kube.WithoutTrackingLabels(f.object.GetLabels()), labels.Set{certletv1.ManagedByLabel: certletv1.ManagedBy}),
			Annotations:     maps.Clone(f.solver),
			OwnerReferences: []metav1.OwnerReference{f.owner},
		},
		Spec: spec,
	}
}

// updated returns current with all that a frontend can express taken from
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
