package request

import (
	"context"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
)

// NewDenials returns the controller that closes denied requests. That is the
// issuer's duty, and issuer-lib leaves it undone, so for certlet's own issuers
// it acts in either mode.
func NewDenials(c *kube.Cluster, mode kube.Mode) kube.Loop {
	return kube.Controller[kube.NoMemory]{
		Name:    "denial",
		Workers: 1,
		Feeds: []kube.Feed{
			kube.Watch(c, &cmapi.CertificateRequest{}, func(request *cmapi.CertificateRequest, q kube.Queue) {
				if apiutil.CertificateRequestIsDenied(request) {
					kube.Itself(request, q)
				}
			}),
			kube.OnModeChange(c, mode, c.Keys(&cmapi.CertificateRequestList{})),
		},
		Reconcile: func(ctx context.Context, pass *kube.Pass[kube.NoMemory]) error {
			request := new(cmapi.CertificateRequest)
			if found, err := pass.Load(ctx, request); !found {
				return err
			}
			ref := request.Spec.IssuerRef
			ours := issuerref.IsCertlet(ref) || issuerref.IsCertManager(ref) && mode.Standalone()
			if !ours || !apiutil.CertificateRequestIsDenied(request) || finished(request) {
				return nil
			}
			setReady(&request.Status, cmapi.CertificateRequestReasonDenied, "The request was denied; its Denied condition says why", pass.Now)
			return client.IgnoreNotFound(c.Status().Update(ctx, request))
		},
	}.Loop(c)
}
