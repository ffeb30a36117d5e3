package await

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strconv"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/progress"
)

const (
	awaitingController = "Waiting for a controller to take the request up"
	deleted            = "it has been deleted"
)

// mendedByIssuance are the reasons, cert-manager's and certlet's alike, for which a Certificate
// is not Ready until it has a new certificate. With any other reason it may never get one.
var mendedByIssuance = []string{
	"DoesNotExist", "MissingData", "InvalidKeyPair", "InvalidCertificate", "SecretMismatch",
	"IncorrectIssuer", "IncorrectCertificate", "RequestChanged", "Expired", "InvalidCertificateRequest",
}

// Renewal is the job of a Certificate that is to get a new certificate, from certlet or from cert-manager.
type Renewal struct {
	// Asked is the Certificate as the request's write returned it.
	Asked *cmapi.Certificate
	// Drop are the fingerprints of the roots that are to leave the bundles.
	Drop []string
	// CA is what PresentCA returned before the request. With it set, the Certificates under that CA are followed too.
	CA *x509.Certificate
}

func (r Renewal) subject() string { return describe(r.Asked) }

func describe(crt *cmapi.Certificate) string {
	return "Certificate " + client.ObjectKeyFromObject(crt).String()
}

func (r Renewal) look(ctx context.Context, v *view) (s standing, _ error) {
	crt, err := v.certificate(ctx, r.Asked)
	if crt == nil {
		return standing{failure: deleted}, err
	}
	issued := revisionOf(crt) > revisionOf(r.Asked)
	s = judgeIssuance(r.Asked, crt, issued)
	if !isNew(s.missed, progress.OfCertificate(r.Asked)) {
		s.missed = nil // only a running certlet removes the record of an earlier rotation
	}
	switch {
	case !issued && crt.Status.NextPrivateKeySecretName != nil && !v.crowded:
		return withRequest(ctx, v, crt, s)
	case s.outcome == "" || len(r.Drop) == 0 && r.CA == nil:
		return s, nil
	}

	// The Secret is written before the status, so it is at least as new as crt.
	content, err := contentOf(ctx, v, crt)
	if err != nil {
		return s, err
	}
	for _, request := range content.History.Requested {
		if slices.Contains(r.Drop, request.Fingerprint) {
			s.outcome, s.activity = "", fmt.Sprintf("Waiting for root %.12s to be dropped", request.Fingerprint)
			if request.Deferred {
				s.obstacle = content.History.RequestFault(content.Root).Message
			}
			return s, nil
		}
	}
	if len(r.Drop) > 0 {
		s.outcome += "; " + describeDropped(r.Drop)
	}
	if r.CA == nil || content.Key == nil || pki.KeyMatches(content.Key, r.CA.PublicKey) {
		return s, nil // what the CA has signed stays valid
	}
	return withLeaves(ctx, v, crt, r.CA, content, s)
}

func revisionOf(crt *cmapi.Certificate) int { return ptr.Deref(crt.Status.Revision, 0) }

// judgeIssuance says where a Certificate stands that was due a new certificate when it was as before.
func judgeIssuance(before, crt *cmapi.Certificate, issued bool) standing {
	shown := progress.OfCertificate(crt)
	ready, issuing := certstatus.Condition(crt, cmapi.CertificateConditionReady), certstatus.Condition(crt, cmapi.CertificateConditionIssuing)
	s := standing{
		takenUp: crt.ResourceVersion != before.ResourceVersion, underWay: shown.Waiting != nil,
		waiting: shown.Waiting, activity: "Waiting for the new certificate",
	}
	if issued {
		s.missed = shown.Missed // an issuance removes the record of an earlier rotation
	}
	// A write that keeps failing shows only in the message of Issuing=True.
	if certstatus.Issuing(crt) && issuing.Message != certstatus.ManualMessage {
		s.activity += ": " + issuing.Message
	}
	switch hasFailed := !issued && issuing.Status == cmmeta.ConditionFalse; {
	case hasFailed && (certstatus.Issuing(before) || !crt.Status.LastFailureTime.Equal(before.Status.LastFailureTime)):
		s.failure = "the issuance failed: " + issuing.Message
	case shown.Waiting != nil:
	case hasFailed:
		s.obstacle = "its last issuance failed: " + issuing.Message
	case issued && ready.Status == cmmeta.ConditionTrue:
		s.outcome = "renewed"
		if end := crt.Status.NotAfter; end != nil && !end.Equal(before.Status.NotAfter) { // cert-manager shows the new date a moment later
			s.outcome += " until " + end.UTC().Format(time.DateOnly)
		}
	case issued, ready.Status != "" && ready.Status != cmmeta.ConditionTrue && !slices.Contains(mendedByIssuance, ready.Reason):
		s.obstacle = "it is not Ready: " + ready.Message
	}
	return s
}

// withRequest adds what the CertificateRequest waits for, which the Certificate does not show.
func withRequest(ctx context.Context, v *view, crt *cmapi.Certificate, s standing) (standing, error) {
	s.underWay = true
	err := kube.Each(ctx, v, &cmapi.CertificateRequestList{}, pageSize, func(request *cmapi.CertificateRequest) {
		if !metav1.IsControlledBy(request, crt) || request.Annotations[cmapi.CertificateRequestRevisionAnnotationKey] != strconv.Itoa(revisionOf(crt)+1) {
			return
		}
		s.activity = "Waiting for the answer to CertificateRequest " + request.Name
		if ready := apiutil.GetCertificateRequestCondition(request, cmapi.CertificateRequestConditionReady); ready != nil && ready.Status != cmmeta.ConditionTrue {
			s.activity += ": " + ready.Message
		} else if !apiutil.CertificateRequestIsApproved(request) {
			s.activity = "Waiting for the approval of CertificateRequest " + request.Name
		}
	}, client.InNamespace(crt.Namespace))
	return s, unlessForbidden(err)
}
