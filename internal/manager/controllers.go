package manager

import (
	"errors"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/certlet/certlet/internal/acm"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/controller/certificate"
	"github.com/certlet/certlet/internal/controller/certimport"
	"github.com/certlet/certlet/internal/controller/ingress"
	"github.com/certlet/certlet/internal/controller/inject"
	"github.com/certlet/certlet/internal/controller/issuer"
	"github.com/certlet/certlet/internal/controller/reissue"
	"github.com/certlet/certlet/internal/controller/request"
	"github.com/certlet/certlet/internal/controller/serving"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/metrics"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/trust"
)

// addControllers is the list of what certlet does.
func addControllers(mgr manager.Manager, cluster *kube.Cluster, monitor *mode.Monitor, o Options) error {
	config := rest.CopyConfig(mgr.GetConfig())
	if err := rest.LoadTLSFiles(config); err != nil {
		return err
	}
	authorities := &authority.Store{Cluster: cluster, Namespace: o.Namespace, ClusterDomain: o.ClusterDomain, TrustSettle: o.TrustSettle}
	targets := target.NewStore(cluster)
	register, err := inject.Setup(mgr, inject.Options{
		Cluster: cluster, Mode: monitor, Targets: targets, Authorities: authorities,
		APIServerCA: config.CAData, OpenShift: o.OpenShiftAnnotations,
	})
	if err != nil {
		return err
	}
	surveyor := trust.NewSurveyor(cluster, register, monitor, o.TrustSettle)
	resolver := &issuer.Resolver{Cluster: cluster, Authorities: authorities, ClusterResourceNamespace: o.ClusterResourceNamespace, TrustSettle: o.TrustSettle}

	err = errors.Join(
		authority.Setup(mgr, authorities, surveyor),
		reissue.Setup(mgr, reissue.Options{Cluster: cluster, Mode: monitor, Authorities: authorities, Surveyor: surveyor}),
		serving.Setup(mgr, serving.Options{Cluster: cluster, Mode: monitor, Targets: targets, ClusterDomain: o.ClusterDomain, OpenShift: o.OpenShiftAnnotations}),
		request.SetupDenials(mgr, cluster, monitor),
		metrics.Setup(mgr, metrics.Options{Cluster: cluster, Mode: monitor, Issuers: resolver, Targets: register}),
		certimport.Setup(mgr, cluster, certimport.Options{Open: acm.Open, AmbientNamespaces: o.AmbientNamespaces, Once: o.Once}),
	)
	if err != nil || o.Mode.Mode == mode.Plugin {
		return err // a plugin install has no rights for the rest
	}

	return errors.Join(
		keepCRDs(mgr, cluster, monitor, o),
		issuer.Setup(mgr, resolver, monitor),
		request.Setup(mgr, resolver, monitor, o.ApproveSigners),
		ingress.Setup(mgr, cluster, monitor, o.DefaultIssuer),
		certificate.Setup(mgr, certificate.Options{
			Cluster: cluster, Mode: monitor, Resolver: resolver, Surveyor: surveyor,
			OwnerReferences: o.OwnerReferences, Backoff: o.Backoff,
			Direct: func(namespace string, ref cmmeta.IssuerReference) bool {
				return o.CertificateRequests != requestsAlways && o.ApproveSigners.Approves(namespace, ref)
			},
		}),
	)
}
