package certimport

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/tlssecret"
)

// outcome is how a pass has left an import.
type outcome struct {
	// secret is nil unless it is the import's own.
	secret *corev1.Secret
	// With no fault and no wait, the Secret matches the source.
	fault *problem.Problem
	shown progress.Status
	// wrote is when this process last wrote the Secret's files.
	wrote time.Time
}

// statusOf returns an import's status after a pass. A pass that changed nothing gets the
// status that it started with.
func statusOf(imp *certletv1.CertificateImport, o outcome, now time.Time) certletv1.CertificateImportStatus {
	secret, fault := o.secret, o.fault
	old := imp.Status.DeepCopy()
	status := certletv1.CertificateImportStatus{ObservedGeneration: imp.Generation, Conditions: old.Conditions, LastSyncTime: old.LastSyncTime}
	leaf := tlssecret.Read(secret).Leaf()
	if leaf != nil {
		status.ARN, status.Serial, status.NotAfter = secret.Annotations[certletv1.ImportSourceAnnotation], serial(leaf), seconds(leaf.NotAfter)
	}

	ready := metav1.Condition{
		Type: certletv1.ConditionReady, Status: metav1.ConditionTrue, ObservedGeneration: imp.Generation, LastTransitionTime: *seconds(now),
		Reason: Synced, Message: fmt.Sprintf("Secret %q holds the source's current certificate.", imp.Spec.SecretName),
	}
	switch {
	case fault != nil:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, fault.Reason, fault.Message
		if leaf != nil {
			format := " Secret %q keeps a certificate that is valid until %s."
			if pki.Expired(leaf, now) {
				format = " The certificate in Secret %q expired at %s."
			}
			ready.Message += fmt.Sprintf(format, secret.Name, leaf.NotAfter.UTC().Format(time.RFC3339))
		}
	case o.shown.Waiting != nil:
		ready.Message = fmt.Sprintf("Secret %q keeps its certificate until its targets trust the source's new root.", imp.Spec.SecretName)
		if secret == nil {
			ready.Status, ready.Reason = metav1.ConditionFalse, Adopting
		}
	case old.LastSyncTime == nil || !meta.IsStatusConditionTrue(old.Conditions, certletv1.ConditionReady):
		status.LastSyncTime = seconds(now)
	case old.LastSyncTime.Before(seconds(o.wrote)):
		status.LastSyncTime = seconds(o.wrote)
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	o.shown.SetConditions(&status.Conditions, imp.Generation, now)
	return status
}

// seconds returns t as the API server will store it.
func seconds(t time.Time) *metav1.Time { return &metav1.Time{Time: t.Truncate(time.Second)} }
