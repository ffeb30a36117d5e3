package progress

import (
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
)

// OfConditions reads the status.conditions of a certlet issuer or a CertificateImport.
func OfConditions(conditions []metav1.Condition) (s Status) {
	for _, c := range conditions {
		if c.Status == metav1.ConditionTrue {
			s.read(c.Type, c.Reason, c.Message)
		}
	}
	return s
}

// OfCertificate reads a Certificate's conditions. One that cert-manager issues shows no rotation.
func OfCertificate(crt *cmapi.Certificate) (s Status) {
	for _, c := range crt.Status.Conditions {
		if c.Status == cmmeta.ConditionTrue {
			s.read(string(c.Type), c.Reason, c.Message)
		}
	}
	return s
}

func (s *Status) read(kind, reason, message string) {
	switch kind {
	case certletv1.ConditionRotating:
		s.Waiting = parseWait(reason, message)
	case certletv1.ConditionDeadlineMissed:
		s.Missed = parseMiss(reason, message)
	}
}

// SetConditions puts s among the conditions of a certlet issuer or a CertificateImport.
func (s Status) SetConditions(conditions *[]metav1.Condition, generation int64, now time.Time) {
	for _, c := range s.conditions() {
		if c.Status != metav1.ConditionTrue {
			meta.RemoveStatusCondition(conditions, c.Type)
			continue
		}
		c.ObservedGeneration, c.LastTransitionTime = generation, metav1.NewTime(now.Truncate(time.Second))
		meta.SetStatusCondition(conditions, c)
	}
}

// SetOnCertificate puts s among a Certificate's conditions.
func (s Status) SetOnCertificate(status *cmapi.CertificateStatus, generation int64, now time.Time) {
	for _, c := range s.conditions() {
		kind := cmapi.CertificateConditionType(c.Type)
		if c.Status != metav1.ConditionTrue {
			certstatus.Remove(status, kind)
			continue
		}
		certstatus.Set(status, cmapi.CertificateCondition{Type: kind, Status: cmmeta.ConditionTrue, Reason: c.Reason, Message: c.Message, ObservedGeneration: generation}, now)
	}
}

// conditions returns both conditions. One that does not apply has only its type.
func (s Status) conditions() []metav1.Condition {
	rotating, missed := metav1.Condition{Type: certletv1.ConditionRotating}, metav1.Condition{Type: certletv1.ConditionDeadlineMissed}
	if w := s.Waiting; w != nil {
		rotating.Status, rotating.Reason, rotating.Message = metav1.ConditionTrue, string(w.Step), w.Message()
	}
	if m := s.Missed; m != nil {
		missed.Status, missed.Reason, missed.Message = metav1.ConditionTrue, string(m.Step), m.Message()
	}
	return []metav1.Condition{rotating, missed}
}
