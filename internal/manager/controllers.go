package manager

import (
	"context"
	"errors"
	"slices"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/certlet/certlet/internal/acm"
	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/controller/certificate"
	"github.com/certlet/certlet/internal/controller/certimport"
	"github.com/certlet/certlet/internal/controller/certletissuer"
	"github.com/certlet/certlet/internal/controller/deletesecret"
	"github.com/certlet/certlet/internal/controller/ingress"
	"github.com/certlet/certlet/internal/controller/inject"
	"github.com/certlet/certlet/internal/controller/issuer"
	"github.com/certlet/certlet/internal/controller/misplaced"
	"github.com/certlet/certlet/internal/controller/podcertificate"
	"github.com/certlet/certlet/internal/controller/reissue"
	"github.com/certlet/certlet/internal/controller/request"
	"github.com/certlet/certlet/internal/controller/serving"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/metrics"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
)

// Controllers is all that certlet does, connected and not yet running.
type Controllers struct {
	Loops []kube.Loop
	// Answerer is exposed for issuer-lib's request controller, which is not a kube.Loop
	// and is started separately.
	Answerer *request.Answerer

	metrics       metrics.Options
	importMetrics prometheus.Collector
}

// NewControllers must be called before the cluster's caches start. apiServerCA
// is the PEM for cert-manager.io/inject-apiserver-ca.
func NewControllers(cluster *kube.Cluster, current kube.Mode, apiServerCA []byte, o Options) Controllers {
	authorities := &authority.Store{Cluster: cluster, Namespace: o.Namespace}
	resolver := &signer.Resolver{
		Cluster: cluster, Authorities: authorities,
		ClusterResourceNamespace: o.ClusterResourceNamespace, ClusterDomain: o.ClusterDomain, TrustSettle: o.TrustSettle,
	}
	secrets, targets := tlssecret.NewStore(cluster), target.NewStore(cluster)
	readers := newReaders(inject.Options{
		Cluster: cluster, Mode: current, Secrets: secrets, Targets: targets, Resolver: resolver, APIServerCA: apiServerCA, OpenShift: o.OpenShiftAnnotations,
	}, authorities, o)
	issuing, reissuing := new(kube.Backlog), new(kube.Backlog)
	surveyor := trust.NewSurveyor(cluster, current, o.TrustSettle, []*kube.Backlog{issuing, reissuing}, readers.all...)
	importer, importMetrics := certimport.New(cluster, certimport.Options{
		Mode: current, Secrets: secrets, Surveyor: surveyor, Store: acm.NewStore(), AmbientNamespaces: o.AmbientNamespaces, Once: o.Once,
	})

	server, servingWitness := serving.New(serving.Options{Cluster: cluster, Secrets: secrets, Targets: targets, ClusterDomain: o.ClusterDomain, OpenShift: o.OpenShiftAnnotations})
	// Each controller that makes Certificates is listed here.
	tracer := audit.Tracer{servingWitness, ingress.NewWitness(cluster, current, o.DefaultIssuer)}

	caEnds, earlyEnds := new(metrics.Expiries), new(metrics.Expiries)
	c := Controllers{
		Answerer:      &request.Answerer{Cluster: cluster, Resolver: resolver, Surveyor: surveyor, Tracer: tracer},
		importMetrics: importMetrics,
		metrics: metrics.Options{
			Cluster: cluster, Mode: current, CAEnds: caEnds, EarlyEnds: earlyEnds,
			Targets: readers.targets.States, Published: readers.published.States, Workloads: readers.workloads,
		},
		Loops: []kube.Loop{
			surveyor.Loop(),
			importer,
			podcertificate.New(cluster, readers.podRequests, resolver),
			certletissuer.New(certletissuer.Options{Cluster: cluster, Authorities: authorities, Resolver: resolver, Surveyor: surveyor, TrustSettle: o.TrustSettle, PodIdentities: readers.pods.Identities}),
			reissue.New(reissue.Options{Cluster: cluster, Mode: current, Resolver: resolver, Surveyor: surveyor, Backlog: reissuing}),
			server,
			deletesecret.New(cluster, secrets, current),
			misplaced.New(misplaced.Options{Cluster: cluster, Targets: targets, OpenShift: o.OpenShiftAnnotations, Plugin: o.Mode.Mode == mode.Plugin}),
			request.NewDenials(cluster, current),
		},
	}
	c.Loops = slices.Concat(readers.loops, c.Loops)
	if o.Mode.Mode == mode.Plugin {
		return c // a plugin install has no rights for the rest
	}
	c.Loops = append(c.Loops,
		issuer.New(resolver, current, caEnds),
		request.New(c.Answerer, current, o.ApproveSigners),
		ingress.New(cluster, current, o.DefaultIssuer),
		certificate.New(certificate.Options{
			Cluster: cluster, Mode: current, Secrets: secrets, Resolver: resolver, Surveyor: surveyor, Tracer: tracer,
			OwnerReferences: o.OwnerReferences, KeepCandidates: o.Restarts, Backoff: o.Backoff, Backlog: issuing, EarlyEnds: earlyEnds,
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
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return request.ServeCertletIssuers(ctx, mgr, c.Answerer) })),
		metrics.Setup(mgr, c.metrics, c.importMetrics),
	)
}
