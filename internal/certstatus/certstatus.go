// Package certstatus reads and sets the conditions of a Certificate.
package certstatus

import (
	"slices"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition returns crt's condition of that type, which is empty if crt has none.
func Condition(crt *cmapi.Certificate, kind cmapi.CertificateConditionType) cmapi.CertificateCondition {
	if found := apiutil.GetCertificateCondition(crt, kind); found != nil {
		return *found
	}
	return cmapi.CertificateCondition{}
}

// Set adds a condition, or replaces the one of its type. The transition time
// moves only when the condition's status does.
func Set(status *cmapi.CertificateStatus, condition cmapi.CertificateCondition, now time.Time) {
	condition.LastTransitionTime = &metav1.Time{Time: now}
	i := slices.IndexFunc(status.Conditions, func(c cmapi.CertificateCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if old := status.Conditions[i]; old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions[i] = condition
}

// Remove drops the condition of that type.
func Remove(status *cmapi.CertificateStatus, kind cmapi.CertificateConditionType) {
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c cmapi.CertificateCondition) bool { return c.Type == kind })
}

// Issuing reports whether crt has the condition Issuing=True.
func Issuing(crt *cmapi.Certificate) bool {
	return Condition(crt, cmapi.CertificateConditionIssuing).Status == cmmeta.ConditionTrue
}

// The reasons of an Issuing=True that asks for nothing, and only reports why there is no
// certificate yet. Tools such as Argo CD need it to tell a wait from a failure.
const (
	// ReasonWaitingForIssuer is for a certificate that is due while its issuer cannot sign.
	ReasonWaitingForIssuer = "WaitingForIssuer"
	// ReasonDoesNotExist is for a Secret that is absent.
	ReasonDoesNotExist = "DoesNotExist"
)

// IssuanceAsked reports whether crt's Issuing=True is itself a reason for a new certificate,
// as after `cmctl renew`. One that only reports is void once a good Secret is back.
func IssuanceAsked(crt *cmapi.Certificate) bool {
	reason := Condition(crt, cmapi.CertificateConditionIssuing).Reason
	return Issuing(crt) && reason != ReasonWaitingForIssuer && reason != ReasonDoesNotExist
}

// ManualMessage is that of the Issuing=True which `certlet renew` and `cmctl renew` set.
const ManualMessage = "Certificate re-issuance manually triggered"

// AskForIssuance sets Issuing=True. Once that is written, certlet or
// cert-manager issues a new certificate.
func AskForIssuance(crt *cmapi.Certificate, reason, message string, now time.Time) {
	Set(&crt.Status, cmapi.CertificateCondition{
		Type: cmapi.CertificateConditionIssuing, Status: cmmeta.ConditionTrue,
		Reason: reason, Message: message, ObservedGeneration: crt.Generation,
	}, now)
}
