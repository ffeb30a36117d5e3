package request

import (
	"context"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/signer"
)

// workersPerNamespace is for each of the two controllers that sign.
const workersPerNamespace = 4

type reconciler struct {
	cluster  *kube.Cluster
	answerer *Answerer
	mode     kube.Mode
	signers  SignerNames
}

// New returns the controller that approves requests and answers those to
// cert-manager's issuers. It acts only while certlet is standalone.
func New(answerer *Answerer, mode kube.Mode, signers SignerNames) kube.Loop {
	c := answerer.Cluster
	r := &reconciler{cluster: c, answerer: answerer, mode: mode, signers: signers}
	return kube.Controller[kube.NoMemory]{
		Name:    "request",
		Workers: workersPerNamespace,
		Feeds: []kube.Feed{
			kube.Watch(c, &cmapi.CertificateRequest{}, kube.Itself),
			kube.OnModeChange(c, mode, c.Keys(&cmapi.CertificateRequestList{})),
		},
		Reads:     []client.Object{&corev1.Secret{}, &cmapi.Issuer{}, &cmapi.ClusterIssuer{}},
		Reconcile: r.reconcile,
	}.Loop(c)
}

func (r *reconciler) reconcile(ctx context.Context, pass *kube.Pass[kube.NoMemory]) error {
	request, now := new(cmapi.CertificateRequest), pass.Now
	if found, err := pass.Load(ctx, request); !found {
		return err
	}
	if !r.mode.Standalone() || finished(request) || apiutil.CertificateRequestIsDenied(request) {
		return nil
	}

	if !apiutil.CertificateRequestIsApproved(request) {
		approved, err := r.approve(ctx, request, now)
		if fault := problem.From(err); fault != nil {
			pass.Warn(request, pass.StableMessage(fault))
			pass.WakeAt(now.Add(signer.Recheck))
			return nil
		}
		if !approved {
			return client.IgnoreNotFound(err)
		}
	}
	if !issuerref.IsCertManager(request.Spec.IssuerRef) {
		return nil
	}

	answer, err := r.answerer.Answer(ctx, request, now)
	switch {
	case err == nil:
		err = r.issue(ctx, request, answer, now)
	case signer.Classify(err) == signer.Permanent:
		err = r.fail(ctx, request, problem.From(err), now)
	case signer.Classify(err) == signer.Pending:
		pass.WakeAt(now.Add(signer.Recheck))
		err = r.postpone(ctx, request, problem.From(err), now)
	}
	return client.IgnoreNotFound(err)
}

func (r *reconciler) issue(ctx context.Context, request *cmapi.CertificateRequest, answer Answer, now time.Time) error {
	message := "Signed by " + answer.Issuer
	request.Status.Certificate, request.Status.CA = answer.Presented.PEM(), answer.Roots.PEM()
	setReady(&request.Status, cmapi.CertificateRequestReasonIssued, message, now)
	if err := r.cluster.Status().Update(ctx, request); err != nil {
		return err
	}
	if leaf := answer.Presented[0]; pki.NamesNoIssuer(leaf) && pki.SelfSigned(leaf) {
		r.cluster.Events.Warn(request, problem.New("BadConfig",
			"The certificate is self-signed and has no subject, so it names no issuer, and strict clients refuse it; give it a common name"))
	}
	r.cluster.Events.Normal(request, "CertificateIssued", message)
	return nil
}

func (r *reconciler) fail(ctx context.Context, request *cmapi.CertificateRequest, fault *problem.Problem, now time.Time) error {
	setReady(&request.Status, cmapi.CertificateRequestReasonFailed, fault.Message, now)
	if err := r.cluster.Status().Update(ctx, request); err != nil {
		return err
	}
	r.cluster.Events.Warn(request, fault)
	return nil
}

func (r *reconciler) postpone(ctx context.Context, request *cmapi.CertificateRequest, fault *problem.Problem, now time.Time) error {
	if !setReady(&request.Status, cmapi.CertificateRequestReasonPending, fault.Message, now) {
		return nil
	}
	if err := r.cluster.Status().Update(ctx, request); err != nil {
		return err
	}
	r.cluster.Events.Normal(request, fault.Reason, fault.Message)
	return nil
}
