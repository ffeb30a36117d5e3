package inventory

import (
	"fmt"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/tlssecret"
)

func (b builder) certificate(crt *cmapi.Certificate) Entry {
	e := Entry{Ref: objectref.To(cmapi.CertificateKind, crt), Issuer: issuerName(crt.Spec.IssuerRef), Renews: timeOf(crt.Status.RenewalTime)}
	if tlssecret.MadeForAnnotation(crt) {
		e.Type = "serving"
	}
	spec, end := crt.Spec, timeOf(crt.Status.NotAfter)
	names := slices.Concat(spec.DNSNames, spec.EmailAddresses, spec.IPAddresses, spec.URIs)
	if spec.CommonName != "" && !slices.Contains(names, spec.CommonName) {
		names = slices.Insert(names, 0, spec.CommonName)
	}
	e.X509 = X509{Names: names, IsCA: spec.IsCA, NotBefore: timeOf(crt.Status.NotBefore), NotAfter: end, ChainEnds: end}

	ready := certstatus.Condition(crt, cmapi.CertificateConditionReady)
	found := append(unready(string(ready.Status), ready.Reason, ready.Message), b.readSecret(&e, secretKeyOf(crt))...)
	switch issuing := certstatus.Condition(crt, cmapi.CertificateConditionIssuing); issuing.Status {
	case cmmeta.ConditionTrue:
		found = append(found, finding{Renewing, issuing.Message})
	case cmmeta.ConditionFalse:
		found = append(found, finding{Failing, issuing.Message})
	}
	if renewable := certstatus.Condition(crt, certletv1.ConditionRenewable); renewable.Status == cmmeta.ConditionFalse {
		found = append(found, finding{Failing, renewable.Message})
	}
	e.Readers = b.readersOf(e, secretKeyOf(crt))
	return b.judge(e, progress.OfCertificate(crt), found)
}

func (b builder) certificateImport(imp *certletv1.CertificateImport) Entry {
	key, end := types.NamespacedName{Namespace: imp.Namespace, Name: imp.Spec.SecretName}, timeOf(imp.Status.NotAfter)
	e := Entry{Ref: objectref.To(certletv1.CertificateImportKind, imp), Issuer: imp.Status.ARN, X509: X509{NotAfter: end, ChainEnds: end}}
	found := append(unreadyIn(imp.Status.Conditions), b.readSecret(&e, key)...)
	e.Readers = b.readersOf(e, key)
	return b.judge(e, progress.OfConditions(imp.Status.Conditions), found)
}

func (b builder) unmanagedSecret(key types.NamespacedName) Entry {
	e := Entry{Ref: objectref.New(objectref.SecretKind, key.Namespace, key.Name)}
	found := b.readSecret(&e, key)
	e.Readers = b.readersOf(e, key)
	e = b.judge(e, progress.Status{}, found)
	if e.State.NeedsAttention() && b.hasAll(CertificatesResource, key.Namespace) && b.hasAll(ImportsResource, key.Namespace) {
		e.Message += " No Certificate or import renews this Secret."
	}
	return e
}

// readSecret replaces what e has from an object's spec and status with what its Secret holds.
func (b builder) readSecret(e *Entry, key types.NamespacedName) []finding {
	e.Secret = key.String()
	switch secret, exists := b.Secrets[key]; {
	case exists && secret.Damage == "":
		e.X509 = secret.X509
		return nil
	case exists:
		e.X509 = X509{Names: e.Names}
		return []finding{{Unready, fmt.Sprintf("The tls.crt of Secret %s cannot be read: %s", key, secret.Damage)}}
	case b.hasAll(SecretsResource, key.Namespace):
		e.X509 = X509{Names: e.Names}
		return []finding{{Unready, fmt.Sprintf("Secret %s does not exist, or has no tls.crt", key)}}
	default:
		return nil
	}
}

func (b builder) readersOf(e Entry, secret types.NamespacedName) []objectref.Ref {
	read := []objectref.Ref{e.Ref, objectref.New(objectref.SecretKind, secret.Namespace, secret.Name)}
	for _, name := range e.Names {
		read = append(read, objectref.New(hostKind, e.Namespace, name))
	}
	return b.readers.of(read...)
}

func secretKeyOf(crt *cmapi.Certificate) types.NamespacedName {
	return types.NamespacedName{Namespace: crt.Namespace, Name: crt.Spec.SecretName}
}

// issuerName leaves the group out where the kind tells it.
func issuerName(ref cmmeta.IssuerReference) string {
	if issuerref.IsCertlet(ref) || issuerref.IsCertManager(ref) {
		return issuerref.GroupKind(ref).Kind + "/" + ref.Name
	}
	return issuerref.String(ref)
}

func unreadyIn(conditions []metav1.Condition) []finding {
	if ready := meta.FindStatusCondition(conditions, certletv1.ConditionReady); ready != nil {
		return unready(string(ready.Status), ready.Reason, ready.Message)
	}
	return unready("", "", "")
}

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}
