package inventory

import (
	"cmp"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/workload"
)

// certletIssuer goes by the status alone, so that the issuer's CA Secret need never be read.
func (b builder) certletIssuer(issuer authority.Issuer) Entry {
	status := issuer.GetStatus()
	e := Entry{Ref: certletIssuerRef(issuer), Type: "root", Roots: status.Roots}
	if status.CA != nil {
		e.Type = "supplied"
		if chain, _ := pki.ParseCertificates(status.CA.Chain); len(chain) > 0 {
			e.X509 = describeChain(pki.Chain(chain))
		}
	} else if roots, _ := pki.ParseCertificates(status.CABundle); len(roots) > 0 {
		e.X509, e.Renews = describeChain(pki.Chain(roots[:1])), authority.HalfLife(roots[0]).UTC()
	}
	if e.Namespace == "" {
		e.Readers = b.readers.of(e.Ref, objectref.Ref{Kind: string(workload.TrustBundle), Name: podcert.BundleName(e.Name)})
	} else {
		e.Readers = b.readers.of(e.Ref)
	}

	found := unreadyIn(status.Conditions)
	if c := meta.FindStatusCondition(status.Conditions, certletv1.ConditionCAUsable); c != nil && c.Status == metav1.ConditionFalse {
		found = append(found, finding{Failing, c.Message})
	}
	if c := meta.FindStatusCondition(status.Conditions, certletv1.ConditionCAExpiring); c != nil && c.Status == metav1.ConditionTrue {
		found = append(found, finding{Expiring, c.Message})
	}
	return b.judge(e, progress.OfConditions(status.Conditions), found)
}

func (b builder) certManagerIssuer(issuer cmapi.GenericIssuer) Entry {
	e := Entry{Ref: certManagerIssuerRef(issuer), Type: issuerType(issuer.GetSpec())}
	var ready cmapi.IssuerCondition
	conditions := issuer.GetStatus().Conditions
	if i := slices.IndexFunc(conditions, func(c cmapi.IssuerCondition) bool { return c.Type == cmapi.IssuerConditionReady }); i >= 0 {
		ready = conditions[i]
	}
	found := unready(string(ready.Status), ready.Reason, ready.Message)
	if key, ok := b.CASecretOf(issuer); ok {
		fromSecret := b.readSecret(&e, key)
		if _, exists := b.Secrets[key]; !exists && e.Namespace == "" && len(fromSecret) > 0 {
			// The issuer is Ready if its controller looks in another namespace.
			fromSecret[0] = finding{Unknown, fromSecret[0].message + ". If the CA Secrets of ClusterIssuers are in another namespace, pass --cluster-resource-namespace"}
		}
		found, e.Renews = append(found, fromSecret...), b.renewals[key]
	}
	return b.judge(e, progress.Status{}, found)
}

// CASecretOf names the Secret of a `ca` issuer, and reports whether the issuer is one.
func (f Facts) CASecretOf(issuer cmapi.GenericIssuer) (types.NamespacedName, bool) {
	ca := issuer.GetSpec().CA
	if ca == nil {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: cmp.Or(issuer.GetNamespace(), f.ClusterResourceNamespace), Name: ca.SecretName}, true
}

// usesOfIssuers makes each issuer a reader of the Secret that it signs with.
func (b builder) usesOfIssuers() []Use {
	var uses []Use
	for _, issuer := range b.CertManagerIssuers {
		if key, ok := b.CASecretOf(issuer); ok {
			uses = append(uses, Use{certManagerIssuerRef(issuer), objectref.New(objectref.SecretKind, key.Namespace, key.Name)})
		}
	}
	for _, issuer := range b.CertletIssuers {
		if ca := issuer.GetSpec().CA; ca != nil {
			namespace := cmp.Or(issuer.GetNamespace(), issuer.GetStatus().SecretNamespace)
			uses = append(uses, Use{certletIssuerRef(issuer), objectref.New(objectref.SecretKind, namespace, ca.SecretName)})
		}
	}
	return uses
}

func certletIssuerRef(issuer authority.Issuer) objectref.Ref {
	if issuer.GetNamespace() == "" {
		return objectref.Ref{Kind: certletv1.ClusterIssuerKind, Name: issuer.GetName()}
	}
	return objectref.To(certletv1.IssuerKind, issuer)
}

func certManagerIssuerRef(issuer cmapi.GenericIssuer) objectref.Ref {
	if issuer.GetNamespace() == "" {
		return objectref.Ref{Kind: cmapi.ClusterIssuerKind, Name: issuer.GetName()}
	}
	return objectref.To(cmapi.IssuerKind, issuer)
}

// issuerType is the name of the field that is set in the spec.
func issuerType(spec *cmapi.IssuerSpec) string {
	switch {
	case spec.CA != nil:
		return "ca"
	case spec.SelfSigned != nil:
		return "selfSigned"
	case spec.ACME != nil:
		return "acme"
	case spec.Vault != nil:
		return "vault"
	case spec.Venafi != nil:
		return "venafi"
	default:
		return ""
	}
}
