package request

import (
	"context"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
)

// SetupDenials registers the controller that closes denied requests. That is
// the issuer's duty, and issuer-lib leaves it undone, so for certlet's own
// issuers it runs in either mode.
func SetupDenials(mgr manager.Manager, c *kube.Cluster, mode kube.Mode) error {
	var writes kube.Writes[client.ObjectKey]
	return kube.Controller[client.ObjectKey]{
		Name:    "denial",
		Workers: 1,
		Reconcile: func(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
			request := new(cmapi.CertificateRequest)
			if err := c.Get(ctx, key, request); client.IgnoreNotFound(err) != nil {
				return reconcile.Result{}, err
			}
			ref := request.Spec.IssuerRef
			ours := issuerref.IsCertlet(ref) || issuerref.IsCertManager(ref) && mode.Standalone()
			if writes.Stale(key, request.ResourceVersion) || !ours || !apiutil.CertificateRequestIsDenied(request) || finished(request) {
				return reconcile.Result{}, nil
			}
			setReady(&request.Status, cmapi.CertificateRequestReasonDenied, "The request was denied; its Denied condition says why", time.Now())
			if err := c.Status().Update(ctx, request); err != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			writes.Wrote(key, request.ResourceVersion)
			return reconcile.Result{}, nil
		},
		Sources: []source.TypedSource[client.ObjectKey]{
			kube.Watch(c, &cmapi.CertificateRequest{}, func(request *cmapi.CertificateRequest, q kube.Queue[client.ObjectKey]) {
				if apiutil.CertificateRequestIsDenied(request) {
					kube.Itself(request, q)
				}
			}),
			kube.OnModeChange(c, mode, c.Keys(&cmapi.CertificateRequestList{})),
		},
	}.Register(mgr, c)
}
