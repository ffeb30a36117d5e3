package certletissuer

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// statusOf shows the result of a pass. If the issuer is not Ready, status.roots and
// status.caBundle stay as they were, since issued certificates still chain to those
// roots.
func statusOf(issuer authority.Issuer, o outcome, notReady *problem.Problem, now time.Time) certletv1.IssuerStatus {
	status := *issuer.GetStatus().DeepCopy()
	status.ObservedGeneration = issuer.GetGeneration()
	set := func(kind string, value metav1.ConditionStatus, reason, message string) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: value, Reason: reason, Message: message,
			ObservedGeneration: issuer.GetGeneration(), LastTransitionTime: metav1.NewTime(now),
		})
	}
	if notReady != nil {
		set(certletv1.ConditionReady, metav1.ConditionFalse, notReady.Reason, notReady.Message)
		return status
	}

	signing := o.state.Signing.Cert()
	set(certletv1.ConditionReady, metav1.ConditionTrue, "Checked", fmt.Sprintf("Signing with root %s", pki.ShortFingerprint(signing)))
	if wait := o.rotation.Waiting; wait != nil {
		set(certletv1.ConditionRotating, metav1.ConditionTrue, string(wait.Step), wait.String())
	} else {
		meta.RemoveStatusCondition(&status.Conditions, certletv1.ConditionRotating)
	}

	roots := o.state.History().CA(signing)
	status.CABundle, status.Roots = roots.PEM(), nil
	for _, cert := range roots {
		root := certletv1.RootStatus{Fingerprint: pki.Fingerprint(cert), NotAfter: metav1.NewTime(cert.NotAfter), State: certletv1.RootRetiring}
		if cert.Equal(signing) {
			root.State = certletv1.RootSigning
		} else if o.state.Next != nil && cert.Equal(o.state.Next.Cert()) {
			root.State = certletv1.RootNext
		}
		status.Roots = append(status.Roots, root)
	}
	for _, orphan := range o.state.History().Orphaned {
		status.Roots = append(status.Roots, certletv1.RootStatus{Fingerprint: pki.Fingerprint(orphan.Root), NotAfter: metav1.NewTime(orphan.Root.NotAfter), State: certletv1.RootOrphaned})
	}
	return status
}
