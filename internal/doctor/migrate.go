package doctor

import (
	"fmt"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/validate"
)

// certificateCRD is the CRD whose deletion takes the owned Secrets with it.
const certificateCRD = "certificates.cert-manager.io"

// Installation is what Migration judges: cert-manager, and everything that depends on
// it.
type Installation struct {
	// Absent is set when cert-manager is known not to be installed.
	Absent bool
	// Controller and Injector are cert-manager's Deployments, and nil if they were not found.
	Controller, Injector *Component
	// Certlet holds the flags that certlet runs with already.
	Certlet install.Flags
	// Namespace is where cert-manager runs, and ResourceNamespace is its --cluster-resource-namespace.
	Namespace, ResourceNamespace string
	Certificates                 []Certificate
	Issuers                      []cmapi.Issuer
	ClusterIssuers               []cmapi.ClusterIssuer
	CRDs                         []CRD
	// Gateways includes ListenerSets, and Policies are approver-policy's.
	Gateways, Policies, Secrets []metav1.PartialObjectMetadata
	// Unlisted holds, by kind, why the objects of that kind are unknown.
	Unlisted map[string]Gap
}

// CRD is one of cert-manager's.
type CRD struct {
	Name string
	// Release is the Helm release that owns it, if one does.
	Release types.NamespacedName
	// Kept is set when `helm uninstall` would leave it.
	Kept bool
	// Certlets is set when certlet installed or adopted it.
	Certlets bool
	Gaps     []Gap
}

// Migration lists what would stop working, or be deleted, if cert-manager were removed and certlet
// took over. What is unaffected is left out.
func Migration(in Installation) Report {
	results := unlisted(in.Unlisted)
	add := func(kind, namespace, name string, findings []Finding) {
		if len(findings) > 0 {
			results = append(results, newResult(kind, namespace, name, findings...))
		}
	}
	for _, c := range in.Certificates {
		add(cmapi.CertificateKind, c.Namespace, c.Name, in.checkIssuer(c))
	}
	for _, i := range in.Issuers {
		add(cmapi.IssuerKind, i.Namespace, i.Name, in.checkRequestsOnly(cmapi.IssuerKind, i.ObjectMeta, i.Spec))
	}
	for _, i := range in.ClusterIssuers {
		add(cmapi.ClusterIssuerKind, "", i.Name, in.checkRequestsOnly(cmapi.ClusterIssuerKind, i.ObjectMeta, i.Spec))
	}
	for _, g := range in.Gateways {
		add(g.Kind, g.Namespace, g.Name, in.checkGateway(g))
	}
	if in.Absent {
		return newReport(results, []string{"cert-manager is not installed, so there is nothing to migrate."})
	}
	var notes []string
	for _, c := range []*Component{in.Controller, in.Injector} {
		if c != nil {
			add(c.Kind, c.Namespace, c.Name, in.checkFlags(c))
			notes = append(notes, notesOf(c.Gaps)...)
		}
	}
	for _, p := range in.Policies {
		add(p.Kind, "", p.Name, []Finding{{
			Reason: ApproverPolicy, Status: Failing,
			Cause: "approver-policy would no longer be asked: certlet signs for its own issuers with no CertificateRequest, and approves those that are made.",
			Fix:   "Move the limits to spec.allow of a certlet issuer, or run certlet with --certificate-requests=always and an empty --approve-signers.",
		}})
	}
	for _, crd := range in.CRDs {
		add("CustomResourceDefinition", "", crd.Name, append(crd.check(), unchecked(crd.Gaps)...))
	}
	caKeys := in.caKeys()
	for _, s := range in.Secrets {
		add("Secret", s.Namespace, s.Name, slices.Concat(in.checkOwner(s), in.checkCAKey(s, caKeys)))
	}
	return newReport(results, append(notes, "Whatever is not listed keeps working once certlet runs with --mode=auto or standalone. "+
		"If it was installed as a plugin, install it again with --mode=auto."))
}

func (in Installation) checkIssuer(c Certificate) []Finding {
	ref := c.Spec.IssuerRef
	kind, group := issuerref.GroupKind(ref).Kind, issuerref.GroupKind(ref).Group
	switch group {
	case certletv1.Group:
		return nil
	case cmapi.SchemeGroupVersion.Group:
	default:
		return []Finding{{
			Reason: ExternalIssuer, Status: Warning,
			Cause: fmt.Sprintf("%s %s of %s signs only approved requests, and certlet approves none for it by default.", kind, ref.Name, group),
			Fix:   "Keep that issuer's controller, add its signer to certlet's --approve-signers, and grant certlet the right to approve for it.",
		}}
	}
	spec, found := in.issuer(kind, c.Namespace, ref.Name)
	_, hidden := in.Unlisted[kind]
	backend := validate.UnservedType(&spec)
	switch {
	case !found && hidden:
		return []Finding{in.Unlisted[kind].finding()}
	case !found:
		return []Finding{{
			Reason: StuckCertificate, Status: Warning,
			Cause: fmt.Sprintf("Its %s %s does not exist, so nothing renews it.", kind, ref.Name),
			Fix:   "Create the issuer, correct the issuerRef, or delete the Certificate.",
		}}
	case backend == "":
		return nil
	}
	cause := fmt.Sprintf("%s %s uses %s, which certlet does not serve, so Secret %s would not be renewed.", kind, ref.Name, backend, c.Spec.SecretName)
	if c.Status.NotAfter != nil {
		cause += " It expires at " + c.Status.NotAfter.UTC().Format(time.RFC3339) + "."
	}
	return []Finding{{
		Reason: UnsupportedIssuer, Status: Failing, Cause: cause, Source: c.issuer(),
		Fix: "Move its Certificates to another issuer." + in.orKeepIt(),
	}}
}

func (in Installation) orKeepIt() string {
	if in.Absent {
		return ""
	}
	return " Or keep cert-manager, and run certlet beside it as a plugin."
}

// checkRequestsOnly covers the issuers that no Certificate names, and that may still get
// CertificateRequests. It does not look for those: a client may delete each request once
// it is signed, so finding none would prove nothing.
func (in Installation) checkRequestsOnly(kind string, issuer metav1.ObjectMeta, spec cmapi.IssuerSpec) []Finding {
	backend, name := validate.UnservedType(&spec), IssuerObject(kind, issuer.Namespace, issuer.Name)
	if backend == "" || slices.ContainsFunc(in.Certificates, func(c Certificate) bool { return issuerref.IsCertManager(c.Spec.IssuerRef) && c.issuer() == name }) {
		return nil
	}
	return []Finding{{
		Reason: UnsupportedIssuer, Status: Warning,
		Cause: fmt.Sprintf("It uses %s, which certlet does not serve. No Certificate was found that names it, "+
			"but whatever sends it CertificateRequests, such as csi-driver or istio-csr, would get no certificate.", backend),
		Fix: "If nothing uses it, delete it. Otherwise move its users to another issuer." + in.orKeepIt(),
	}}
}

func (in Installation) issuer(kind, namespace, name string) (cmapi.IssuerSpec, bool) {
	for _, i := range in.Issuers {
		if kind == cmapi.IssuerKind && i.Namespace == namespace && i.Name == name {
			return i.Spec, true
		}
	}
	for _, i := range in.ClusterIssuers {
		if kind == cmapi.ClusterIssuerKind && i.Name == name {
			return i.Spec, true
		}
	}
	return cmapi.IssuerSpec{}, false
}

func (c CRD) deletedByHelm() bool { return c.Release.Name != "" && !c.Kept }

func (c CRD) check() []Finding {
	switch {
	case c.deletedByHelm():
		return []Finding{{
			Reason: CRDNotKept, Status: Failing,
			Cause: fmt.Sprintf("Uninstalling Helm release %s would delete this CRD, and every object of its kind.", c.Release),
			Fix: "First upgrade the release with crds.keep=true (chart v1.15 or later). " +
				"Annotating the live CRD does not help: Helm goes by the manifest that it stored.",
		}}
	case c.Release.Name == "" && !c.Certlets:
		return []Finding{{
			Reason: CRDNotKept, Status: Warning,
			Cause: "No Helm release owns this CRD. Deleting the manifest that it came in would delete it, and every object of its kind.",
			Fix:   "Remove cert-manager's Deployments and webhook configurations by name, not with `kubectl delete -f` or a pruning sync.",
		}}
	}
	return nil
}

func (in Installation) checkOwner(s metav1.PartialObjectMetadata) []Finding {
	if s.Labels[cmapi.IsNextPrivateKeySecretLabelKey] == "true" {
		return nil // A key that is not in use yet.
	}
	doomed := slices.ContainsFunc(in.CRDs, func(c CRD) bool { return c.Name == certificateCRD && c.deletedByHelm() })
	for i, owner := range s.OwnerReferences {
		if owner.Kind != cmapi.CertificateKind || owner.APIVersion != cmapi.SchemeGroupVersion.String() {
			continue
		}
		return []Finding{{
			Reason: OwnedSecret, Status: failingIf(doomed), Source: Object{Kind: "CustomResourceDefinition", Name: certificateCRD},
			Cause: fmt.Sprintf("Certificate %s owns it, so it is deleted if the CRD %s is.", owner.Name, certificateCRD),
			Fix: "Keep the CRD. Or stop cert-manager, which would put the reference back, and then remove it from each Secret, as in: " +
				kubectl(s.Namespace, "patch", "secret", s.Name, "--type=json", "-p", fmt.Sprintf(`[{"op":"remove","path":"/metadata/ownerReferences/%d"}]`, i)),
		}}
	}
	return nil
}

// caKeys maps each CA Secret to the issuers that sign with it.
func (in Installation) caKeys() map[types.NamespacedName][]string {
	keys := map[types.NamespacedName][]string{}
	add := func(spec cmapi.IssuerSpec, namespace, issuer string) {
		if spec.CA != nil {
			secret := types.NamespacedName{Namespace: namespace, Name: spec.CA.SecretName}
			keys[secret] = append(keys[secret], issuer)
		}
	}
	for _, i := range in.ClusterIssuers {
		add(i.Spec, in.ResourceNamespace, "ClusterIssuer "+i.Name)
	}
	for _, i := range in.Issuers {
		add(i.Spec, i.Namespace, "Issuer "+i.Name)
	}
	return keys
}

func (in Installation) checkCAKey(s metav1.PartialObjectMetadata, keys map[types.NamespacedName][]string) []Finding {
	issuers := keys[types.NamespacedName{Namespace: s.Namespace, Name: s.Name}]
	if s.Namespace != in.Namespace || len(issuers) == 0 {
		return nil
	}
	return []Finding{{
		Reason: CAKeyInNamespace, Status: Warning,
		Cause: fmt.Sprintf("It holds the CA key of %s, and is deleted if cert-manager's namespace is.", list(issuers)),
		Fix:   fmt.Sprintf("Back it up, and keep the namespace %s. cert-manager's static manifest includes the namespace, so do not delete by that file.", s.Namespace),
	}}
}
