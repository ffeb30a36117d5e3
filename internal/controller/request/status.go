package request

import (
	"slices"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// finished reports whether the request has had its answer, good or bad.
func finished(request *cmapi.CertificateRequest) bool {
	switch apiutil.CertificateRequestReadyReason(request) {
	case cmapi.CertificateRequestReasonIssued, cmapi.CertificateRequestReasonFailed, cmapi.CertificateRequestReasonDenied:
		return true
	default:
		return len(request.Status.Certificate) > 0 || apiutil.CertificateRequestHasInvalidRequest(request)
	}
}

// setReady sets the Ready condition that goes with reason, and reports whether
// that changed anything.
func setReady(status *cmapi.CertificateRequestStatus, reason, message string, now time.Time) bool {
	ready := cmapi.CertificateRequestCondition{Type: cmapi.CertificateRequestConditionReady, Status: cmmeta.ConditionFalse, Reason: reason, Message: message}
	switch reason {
	case cmapi.CertificateRequestReasonIssued:
		ready.Status = cmmeta.ConditionTrue
	case cmapi.CertificateRequestReasonFailed, cmapi.CertificateRequestReasonDenied:
		if status.FailureTime == nil {
			status.FailureTime = &metav1.Time{Time: now}
		}
	}
	return setCondition(status, ready, now)
}

func setCondition(status *cmapi.CertificateRequestStatus, condition cmapi.CertificateRequestCondition, now time.Time) bool {
	condition.LastTransitionTime = &metav1.Time{Time: now}
	i := slices.IndexFunc(status.Conditions, func(c cmapi.CertificateRequestCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
		return true
	}
	old := status.Conditions[i]
	if old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions[i] = condition
	return condition != old
}
