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
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/certlet/certlet/internal/controller/issuer"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
)

type reconciler struct {
	cluster  *kube.Cluster
	resolver *issuer.Resolver
	mode     kube.Mode
	signers  Signers
	tracker  kube.Tracker[client.ObjectKey]
	writes   kube.Writes[client.ObjectKey]
	warnings kube.Warnings[client.ObjectKey]
}

// Setup registers the controller that approves and signs, which acts only
// while certlet is standalone.
func Setup(mgr manager.Manager, resolver *issuer.Resolver, mode kube.Mode, signers Signers) error {
	c := resolver.Cluster
	r := &reconciler{cluster: c, resolver: resolver, mode: mode, signers: signers}
	return kube.Controller[client.ObjectKey]{
		Name:      "request",
		Workers:   4,
		Reconcile: r.reconcile,
		Sources: append(r.tracker.Sources(c, &corev1.Secret{}, &cmapi.Issuer{}, &cmapi.ClusterIssuer{}),
			kube.Watch(c, &cmapi.CertificateRequest{}, kube.Itself),
			kube.OnModeChange(c, mode, c.Keys(&cmapi.CertificateRequestList{}))),
	}.Register(mgr, c)
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	request := new(cmapi.CertificateRequest)
	if err := r.cluster.Get(ctx, key, request); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if r.writes.Stale(key, request.ResourceVersion) {
		return reconcile.Result{}, nil
	}
	now := time.Now()
	r.tracker.Forget(key)
	open := request.UID != "" && r.mode.Standalone() && !finished(request) && !apiutil.CertificateRequestIsDenied(request)

	if open && !apiutil.CertificateRequestIsApproved(request) {
		var err error
		open, err = r.approve(ctx, request, now)
		if fault := problem.From(err); fault != nil {
			due := r.warnings.Report(r.cluster.Events, key, request, []*problem.Problem{fault}, now)
			return kube.WakeAt(schedule.Earliest(due, now.Add(issuer.ProblemRecheck)), now), nil
		} else if err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	r.warnings.Report(r.cluster.Events, key, nil, nil, now)
	if !open || !issuerref.IsCertManager(request.Spec.IssuerRef) {
		return reconcile.Result{}, nil
	}

	signed, err := r.sign(r.tracker.Begin(ctx, key), request, now)
	switch fault := problem.From(err); {
	case err == nil:
		err = r.issue(ctx, request, signed, now)
	case errors.As(err, new(permanentError)):
		err = r.fail(ctx, request, fault, now)
	case fault != nil:
		return reconcile.Result{RequeueAfter: issuer.ProblemRecheck}, client.IgnoreNotFound(r.postpone(ctx, request, fault, now))
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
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
	if err := r.write(ctx, request); err != nil {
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
	if err := r.write(ctx, request); err != nil {
		return err
	}
	r.cluster.Events.Warn(request, fault)
	return nil
}

func (r *reconciler) postpone(ctx context.Context, request *cmapi.CertificateRequest, fault *problem.Problem, now time.Time) error {
	if !setReady(&request.Status, cmapi.CertificateRequestReasonPending, fault.Message, now) {
		return nil
	}
	if err := r.write(ctx, request); err != nil {
		return err
	}
	r.cluster.Events.Normal(request, fault.Reason, fault.Message)
	return nil
}

func (r *reconciler) write(ctx context.Context, request *cmapi.CertificateRequest) error {
	if err := r.cluster.Status().Update(ctx, request); err != nil {
		return err
	}
	r.writes.Wrote(client.ObjectKeyFromObject(request), request.ResourceVersion)
	return nil
}
