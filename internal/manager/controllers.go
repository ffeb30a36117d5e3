package manager

import (
	"context"
	"errors"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/certlet/certlet/internal/acm"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/controller/certificate"
	"github.com/certlet/certlet/internal/controller/certimport"
	"github.com/certlet/certlet/internal/controller/deletesecret"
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

// Controllers is all that certlet does, connected and not yet running.
type Controllers struct {
	Loops []kube.Loop

	authorities   *authority.Store
	surveyor      *trust.Surveyor
	metrics       metrics.Options
	importMetrics prometheus.Collector
}

// NewControllers must be called before the cluster's caches start. apiServerCA
// is the PEM for cert-manager.io/inject-apiserver-ca.
func NewControllers(cluster *kube.Cluster, current kube.Mode, apiServerCA []byte, o Options) Controllers {
	authorities := &authority.Store{Cluster: cluster, Namespace: o.Namespace, ClusterDomain: o.ClusterDomain, TrustSettle: o.TrustSettle}
	resolver := &issuer.Resolver{Cluster: cluster, Authorities: authorities, ClusterResourceNamespace: o.ClusterResourceNamespace, TrustSettle: o.TrustSettle}
	targets := target.NewStore(cluster)
	injector, register := inject.New(inject.Options{
		Cluster: cluster, Mode: current, Targets: targets, Authorities: authorities, APIServerCA: apiServerCA, OpenShift: o.OpenShiftAnnotations,
	})
	surveyor := trust.NewSurveyor(cluster, register, current, o.TrustSettle)
	importer, importMetrics := certimport.New(cluster, certimport.Options{Open: acm.Open, AmbientNamespaces: o.AmbientNamespaces, Once: o.Once})

	c := Controllers{
		authorities: authorities, surveyor: surveyor, importMetrics: importMetrics,
		metrics: metrics.Options{Cluster: cluster, Mode: current, Issuers: resolver, Targets: register},
		Loops: []kube.Loop{
			injector,
			importer,
			authority.New(authorities, surveyor),
			reissue.New(reissue.Options{Cluster: cluster, Mode: current, Authorities: authorities, Surveyor: surveyor}),
			serving.New(serving.Options{Cluster: cluster, Targets: targets, ClusterDomain: o.ClusterDomain, OpenShift: o.OpenShiftAnnotations}),
			deletesecret.New(cluster, current),
			request.NewDenials(cluster, current),
		},
	}
	if o.Mode.Mode == mode.Plugin {
		return c // a plugin install has no rights for the rest
	}
	c.Loops = append(c.Loops,
		issuer.New(resolver, current),
		request.New(resolver, current, o.ApproveSigners),
		ingress.New(cluster, current, o.DefaultIssuer),
		certificate.New(certificate.Options{
			Cluster: cluster, Mode: current, Resolver: resolver, Surveyor: surveyor,
			OwnerReferences: o.OwnerReferences, Backoff: o.Backoff,
			Direct: func(namespace string, ref cmmeta.IssuerReference) bool {
				return o.CertificateRequests != requestsAlways && o.ApproveSigners.Approves(namespace, ref)
			},
		}),
	)
	return c
}

// addControllers has mgr run the controllers and serve their metrics.
func addControllers(mgr manager.Manager, cluster *kube.Cluster, current kube.Mode, o Options) error {
	config := rest.CopyConfig(mgr.GetConfig())
	if err := rest.LoadTLSFiles(config); err != nil {
		return err
	}
	c := NewControllers(cluster, current, config.CAData, o)
	if o.InstallCRDs && o.Mode.Mode != mode.Plugin {
		c.Loops = append(c.Loops, crdKeeper(mgr.GetClient(), cluster, current, o.AdoptCRDs))
	}
	for _, loop := range c.Loops {
		if err := kube.Register(mgr, cluster, loop); err != nil {
			return err
		}
	}
	return errors.Join(
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return c.authorities.ServeRequests(ctx, mgr, c.surveyor) })),
		metrics.Setup(mgr, c.metrics, c.importMetrics),
	)
}
