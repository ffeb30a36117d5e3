package metrics

import (
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/progress"
)

var (
	rotationLabels = slices.Concat(objectLabels, []string{"step"})

	rotationStart = describe("certlet_rotation_start_timestamp_seconds", "When a rotation that is in progress began.", rotationLabels...)
	rotationStuck = describe("certlet_rotation_stuck", "1 if a rotation that is in progress is stuck, else 0.", rotationLabels...)
)

// rotationIn reports the rotation, if any, that the conditions of a certlet issuer or an import show.
func (p page) rotationIn(conditions []metav1.Condition, object ...string) {
	if wait := progress.OfConditions(conditions).Waiting; wait != nil {
		p.rotation(wait, &meta.FindStatusCondition(conditions, certletv1.ConditionRotating).LastTransitionTime, object...)
	}
}

// rotationOf reports a Certificate's rotation, if it has one.
func (p page) rotationOf(crt *cmapi.Certificate) {
	if wait := progress.OfCertificate(crt).Waiting; wait != nil {
		p.rotation(wait, certstatus.Condition(crt, certletv1.ConditionRotating).LastTransitionTime, cmapi.CertificateKind, crt.Namespace, crt.Name)
	}
}

// rotation takes as its start the transition time of the condition Rotating, which stays the
// same from one step to the next.
func (p page) rotation(wait *progress.Wait, start *metav1.Time, object ...string) {
	labels := append(slices.Clip(object), string(wait.Step))
	p.gauge(rotationStart, seconds(start), labels...)
	p.flag(rotationStuck, wait.Stuck, labels...)
}
