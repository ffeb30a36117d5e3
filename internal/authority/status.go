package authority

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
)

// statusOf shows the result of a pass. After a problem the roots stay as they
// were, since they are still what certificates are under.
func statusOf(issuer Issuer, a advance, fault *problem.Problem, now time.Time) certletv1.IssuerStatus {
	status := *issuer.GetStatus().DeepCopy()
	set := func(kind string, value metav1.ConditionStatus, reason, message string) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: value, Reason: reason, Message: message,
			ObservedGeneration: issuer.GetGeneration(), LastTransitionTime: metav1.NewTime(now),
		})
	}
	if fault != nil {
		set(certletv1.ConditionReady, metav1.ConditionFalse, fault.Reason, fault.Message)
		return status
	}

	signing := a.state.signing.cert()
	set(certletv1.ConditionReady, metav1.ConditionTrue, "Checked", fmt.Sprintf("Signing with root %s", pki.ShortFingerprint(signing)))
	if a.waiting != nil {
		set(certletv1.ConditionRotating, metav1.ConditionTrue, string(a.waiting.Step), a.waiting.String())
	} else {
		meta.RemoveStatusCondition(&status.Conditions, certletv1.ConditionRotating)
	}

	roots := a.state.history().CA(signing)
	status.CABundle, status.Roots = roots.PEM(), nil
	for _, cert := range roots {
		root := certletv1.RootStatus{Fingerprint: pki.Fingerprint(cert), NotAfter: metav1.NewTime(cert.NotAfter), State: certletv1.RootRetiring}
		if cert.Equal(signing) {
			root.State = certletv1.RootSigning
		} else if a.state.next != nil && cert.Equal(a.state.next.cert()) {
			root.State = certletv1.RootNext
		}
		status.Roots = append(status.Roots, root)
	}
	return status
}

// reportStatus sends the Events that go with a change of status alone.
func (r *reconciler) reportStatus(issuer Issuer, before certletv1.IssuerStatus, a advance, fault *problem.Problem) {
	if fault != nil {
		r.Cluster.Events.Warn(issuer, fault)
	}
	rotating := meta.FindStatusCondition(before.Conditions, certletv1.ConditionRotating)
	i := slices.IndexFunc(a.ended, func(wait rotation.Wait) bool { return wait.Step == rotation.Switch })
	if i >= 0 && rotating != nil && rotating.Reason == string(rotation.Switch) {
		r.Cluster.Events.Warn(issuer, a.ended[i].LeftBehind())
	}
}
