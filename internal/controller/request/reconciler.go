package request

import (
	"context"
	"errors"
	"fmt"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/controller/issuer"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

type reconciler struct {
	cluster  *kube.Cluster
	resolver *issuer.Resolver
	mode     kube.Mode
	signers  Signers
}

// New returns the controller that approves requests and answers those to
// cert-manager's issuers. It acts only while certlet is standalone.
func New(resolver *issuer.Resolver, mode kube.Mode, signers Signers) kube.Loop {
	c := resolver.Cluster
	r := &reconciler{cluster: c, resolver: resolver, mode: mode, signers: signers}
	return kube.Controller[kube.NoMemory]{
		Name:    "request",
		Workers: 4,
		Triggers: []kube.Trigger{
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
			pass.WakeAt(now.Add(issuer.ProblemRecheck))
			return nil
		}
		if !approved {
			return client.IgnoreNotFound(err)
		}
	}
	if !issuerref.IsCertManager(request.Spec.IssuerRef) {
		return nil
	}

	signed, err := r.sign(ctx, request, now)
	switch fault := problem.From(err); {
	case err == nil:
		err = r.issue(ctx, request, signed, now)
	case errors.As(err, new(permanentError)):
		err = r.fail(ctx, request, fault, now)
	case fault != nil:
		pass.WakeAt(now.Add(issuer.ProblemRecheck))
		err = r.postpone(ctx, request, fault, now)
	}
	return client.IgnoreNotFound(err)
}

func (r *reconciler) issue(ctx context.Context, request *cmapi.CertificateRequest, signed answer, now time.Time) error {
	leaf, ref := signed.chain.Leaf(), request.Spec.IssuerRef
	from := fmt.Sprintf("%s %q", issuerref.GroupKind(ref).Kind, ref.Name)
	// Before the write, which may succeed even if it seems to fail.
	log.FromContext(ctx).Info("signed", "serial", pki.Serial(leaf), "names", pki.Names(leaf),
		"issuer", from, "reason", "Requested", "requester", request.Spec.Username)

	message := "Signed by " + from
	request.Status.Certificate, request.Status.CA = signed.chain.Presented().PEM(), signed.roots.PEM()
	setReady(&request.Status, cmapi.CertificateRequestReasonIssued, message, now)
	if err := r.cluster.Status().Update(ctx, request); err != nil {
		return err
	}
	if len(signed.chain) == 1 && len(leaf.Subject.Names) == 0 {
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
