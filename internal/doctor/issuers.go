package doctor

import (
	"fmt"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/pki"
)

// Issuer is an issuer of one of certlet's or cert-manager's kinds.
type Issuer struct {
	Object
	// Missing is set for one that a Certificate or a ConfigMap names, and that does not exist.
	Missing    bool
	Conditions []metav1.Condition
	// CASecret holds the CA that it is given, if any.
	CASecret types.NamespacedName
	// Roots are a certlet issuer's, the signing one first, and Publish is where it puts them.
	Roots   pki.Certificates
	Publish *certletv1.Publish
	// Distrust is the annotation certlet.dev/distrust.
	Distrust string
}

// DefaultIssuer is the one that certlet creates on first use.
var DefaultIssuer = Object(objectref.DefaultIssuer)

// IssuerObject names the issuer of that kind and name, as an object in namespace would mean it.
func IssuerObject(kind, namespace, name string) Object {
	if kind == cmapi.ClusterIssuerKind || kind == certletv1.ClusterIssuerKind {
		namespace = ""
	}
	return Object{kind, namespace, name}
}

func (i Issuer) isCertlets() bool {
	return i.Kind == certletv1.IssuerKind || i.Kind == certletv1.ClusterIssuerKind
}

// NotReady is the reason and message of a Ready condition that is not True.
func (i Issuer) NotReady() string { return notReady(i.Conditions) }

func notReady(conditions []metav1.Condition) string {
	if c := meta.FindStatusCondition(conditions, certletv1.ConditionReady); c != nil && c.Status != metav1.ConditionTrue {
		return c.Reason + ": " + c.Message
	}
	return ""
}

// readiness completes "OBJECT ...", and is empty for an object that is Ready.
func readiness(conditions []metav1.Condition) string {
	switch {
	case meta.IsStatusConditionTrue(conditions, certletv1.ConditionReady):
		return ""
	case notReady(conditions) == "":
		return "has no status: no controller has looked at it"
	}
	return fmt.Sprintf("is not Ready (%s)", notReady(conditions))
}

func (j *judge) checkIssuer(i Issuer) []Finding {
	if i.Missing {
		return j.checkMissingIssuer(i)
	}
	if symptom := readiness(i.Conditions); symptom != "" {
		return []Finding{{
			Reason: IssuerNotReady, Status: Failing, Source: j.blameController(i.isCertlets(), j.sourceOfCA(i)),
			Cause: fmt.Sprintf("%s %s, so it signs nothing.", i, symptom),
			Fix:   "Repair the issuer; issuance then resumes by itself. Its Events may say more: " + i.describe(),
		}}
	}
	var findings []Finding
	for _, c := range i.Conditions {
		if c.Type == certletv1.ConditionCAUsable && c.Status == metav1.ConditionFalse || c.Type == certletv1.ConditionCAExpiring && c.Status == metav1.ConditionTrue {
			findings = append(findings, Finding{
				Reason: SuppliedCA, Status: Warning,
				Cause: fmt.Sprintf("%s still signs, but has the condition %s=%s (%s: %s).", i, c.Type, c.Status, c.Reason, c.Message),
				Fix:   "Put a CA that works, and that lasts, in the Secret that spec.ca names.",
			})
		}
	}
	return findings
}

// checkMissingIssuer gives the Certificates that name one absent issuer a common source.
func (j *judge) checkMissingIssuer(i Issuer) []Finding {
	if !slices.ContainsFunc(j.Certificates, func(c Certificate) bool { return c.IssuerMissing && c.issuer() == i.Object }) {
		return nil
	}
	f := Finding{
		Reason: NoIssuer, Status: Failing, Source: i.Object,
		Cause: fmt.Sprintf("%s does not exist, so the Certificates that name it cannot be issued or renewed.", i),
		Fix:   "Create the issuer, or correct each Certificate's issuerRef.",
	}
	if i.Object == DefaultIssuer {
		f.Source = j.blameController(true, i.Object)
	}
	return []Finding{f}
}

// sourceOfCA is the Certificate that has yet to write an issuer's CA, or else the issuer itself.
func (j *judge) sourceOfCA(i Issuer) Object {
	if c := j.writers[i.CASecret]; c != nil && c.symptom(j.now) != "" {
		return c.object()
	}
	return i.Object
}

func importObject(i *certletv1.CertificateImport) Object {
	return Object{certletv1.CertificateImportKind, i.Namespace, i.Name}
}

func (j *judge) checkImport(i *certletv1.CertificateImport) []Finding {
	symptom := readiness(i.Status.Conditions)
	if symptom == "" {
		return nil
	}
	object := importObject(i)
	return []Finding{{
		Reason: StuckImport, Status: Failing, Source: j.blameController(true, object),
		Cause: fmt.Sprintf("%s %s, so Secret %s is not kept up to date.", object, symptom, i.Spec.SecretName),
		Fix:   "Do as the message says, and read the Events: " + object.describe(),
	}}
}
