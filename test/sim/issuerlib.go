package sim

import (
	"cmp"
	"context"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/controller/request"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/signer"
)

// pendingRetry stands for issuer-lib's backoff. It watches no Secret, so that is
// all that brings a pending request back.
const pendingRetry = time.Second

// issuerLib stands in for issuer-lib, which needs a manager. The answers to the
// requests to certlet's issuers are the real ones; it only writes their status.
func issuerLib(c *kube.Cluster, answerer *request.Answerer) kube.Loop {
	return kube.Controller[kube.NoMemory]{
		Name:  "authority-requests",
		Feeds: []kube.Feed{kube.Watch(c, &cmapi.CertificateRequest{}, kube.Itself)},
		Reconcile: func(ctx context.Context, pass *kube.Pass[kube.NoMemory]) error {
			cr := new(cmapi.CertificateRequest)
			if found, err := pass.Load(ctx, cr); !found || !awaitsCertletIssuer(cr) {
				return err
			}
			ready := cmapi.CertificateRequestCondition{Type: cmapi.CertificateRequestConditionReady, LastTransitionTime: new(metav1.NewTime(pass.Now))}
			switch answer, err := answerer.Answer(kube.Untracked(ctx), cr, pass.Now); {
			case err == nil:
				cr.Status.Certificate, cr.Status.CA = answer.Presented.PEM(), answer.Roots.PEM()
				ready.Status, ready.Reason = cmmeta.ConditionTrue, cmapi.CertificateRequestReasonIssued
			case signer.Classify(err) == signer.Permanent:
				cr.Status.FailureTime = ready.LastTransitionTime
				ready.Status, ready.Reason, ready.Message = cmmeta.ConditionFalse, cmapi.CertificateRequestReasonFailed, err.Error()
			case signer.Classify(err) == signer.Pending:
				pass.WakeAt(cmp.Or(signer.RetryAt(err), pass.Now.Add(pendingRetry)))
				return nil
			default:
				return err
			}
			cr.Status.Conditions = append(cr.Status.Conditions, ready)
			return client.IgnoreNotFound(c.Status().Update(ctx, cr))
		},
	}.Loop(c)
}

func awaitsCertletIssuer(cr *cmapi.CertificateRequest) bool {
	return cr.Spec.IssuerRef.Group == certletv1.Group && apiutil.CertificateRequestIsApproved(cr) && apiutil.CertificateRequestReadyReason(cr) == ""
}
