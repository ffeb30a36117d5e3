package podcertificate

import (
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/signer"
)

type status = certificatesv1.PodCertificateRequestStatus

// unanswered reports whether the request is certlet's to answer. Every condition is final.
func unanswered(request *certificatesv1.PodCertificateRequest) bool {
	return podcert.IsCertlets(request.Spec.SignerName) && len(request.Status.Conditions) == 0
}

func issued(s *signer.Signer, chain pki.Chain, now time.Time) status {
	leaf := chain.Leaf()
	refresh := podcert.RefreshAt(leaf.NotBefore, leaf.NotAfter)
	if s.CA.History.Requested.Has(chain.Root()) {
		// The root is about to be distrusted, and nothing can bring a refresh forward later.
		refresh = podcert.EarliestRefresh(leaf.NotBefore)
	}
	message := fmt.Sprintf("Signed by %s under root %s", s.Issuer, pki.ShortFingerprint(chain.Root()))
	return status{
		Conditions:       outcome(certificatesv1.PodCertificateRequestConditionTypeIssued, "Signed", message, now),
		CertificateChain: string(s.Presented(chain).PEM()),
		NotBefore:        new(metav1.NewTime(leaf.NotBefore)), BeginRefreshAt: new(metav1.NewTime(refresh)), NotAfter: new(metav1.NewTime(leaf.NotAfter)),
	}
}

// denied needs no Event, since the kubelet puts the message into one on the pod.
func denied(fault *problem.Problem, now time.Time) status {
	message := fault.Message + ". Then replace the pod, as the kubelet does not ask again"
	return status{Conditions: outcome(certificatesv1.PodCertificateRequestConditionTypeDenied, fault.Reason, message, now)}
}

func outcome(kind, reason, message string, now time.Time) []metav1.Condition {
	return []metav1.Condition{{Type: kind, Status: metav1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(now)}}
}
