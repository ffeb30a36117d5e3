package manager

import (
	"context"
	"errors"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/prometheus/client_golang/prometheus"
	certificatesv1 "k8s.io/api/certificates/v1"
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
	"github.com/certlet/certlet/internal/controller/podrecord"
	"github.com/certlet/certlet/internal/controller/publish"
	"github.com/certlet/certlet/internal/controller/reissue"
	"github.com/certlet/certlet/internal/controller/request"
	"github.com/certlet/certlet/internal/controller/restart"
	"github.com/certlet/certlet/internal/controller/serving"
	"github.com/certlet/certlet/internal/controller/trustbundle"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/metrics"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/internal/workload"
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
	injector, targetIndex := inject.New(inject.Options{
		Cluster: cluster, Mode: current, Secrets: secrets, Targets: targets, Resolver: resolver, APIServerCA: apiServerCA, OpenShift: o.OpenShiftAnnotations,
	})
	podRequests := cluster.Gate(&certificatesv1.PodCertificateRequest{})
	// Every ServiceAccount may list bundles. The right to write them is installed with that to list requests.
	trustBundles := cluster.Gate(&certificatesv1.ClusterTrustBundle{}, &certificatesv1.PodCertificateRequest{})
	recorder, pods := podrecord.New(podrecord.Options{Cluster: cluster, Authorities: authorities, Gate: podRequests, MayListPods: o.Restarts})
	publisher, bundles := trustbundle.New(trustbundle.Options{Cluster: cluster, Authorities: authorities, Gate: trustBundles, TrustSettle: o.TrustSettle, HasPods: pods.HasPods})
	configMapPublisher, configMaps := publish.New(publish.Options{Cluster: cluster, Authorities: authorities, TrustSettle: o.TrustSettle})
	// Each kind of reader that rotations wait for is listed here.
	readers := []trust.Reader{targetIndex, configMaps, bundles, pods}
	var restarter []kube.Loop
	var workloads func() []workload.State
	if o.Restarts {
		loop, index := restart.New(restart.Options{
			Cluster: cluster, Targets: targets, Authorities: authorities, ConfigMaps: targetIndex.ConfigMaps, TrustBundles: trustBundles,
			TrustSettle: o.TrustSettle, Concurrent: o.ConcurrentRestarts,
		})
		restarter, readers, workloads = []kube.Loop{loop}, append(readers, index), index.States
	}
	issuing, reissuing := new(kube.Backlog), new(kube.Backlog)
	surveyor := trust.NewSurveyor(cluster, current, o.TrustSettle, []*kube.Backlog{issuing, reissuing}, readers...)
	importer, importMetrics := certimport.New(cluster, certimport.Options{
		Mode: current, Secrets: secrets, Surveyor: surveyor, Store: acm.NewStore(), AmbientNamespaces: o.AmbientNamespaces, Once: o.Once,
	})

	server, servingMaker := serving.New(serving.Options{Cluster: cluster, Secrets: secrets, Targets: targets, ClusterDomain: o.ClusterDomain, OpenShift: o.OpenShiftAnnotations})
	// Each controller that makes Certificates is listed here.
	tracer := audit.Tracer{servingMaker, ingress.NewWitness(cluster, current, o.DefaultIssuer)}

	caEnds, earlyEnds := new(metrics.Expiries), new(metrics.Expiries)
	c := Controllers{
		Answerer:      &request.Answerer{Cluster: cluster, Resolver: resolver, Surveyor: surveyor, Tracer: tracer},
		importMetrics: importMetrics,
		metrics:       metrics.Options{Cluster: cluster, Mode: current, CAEnds: caEnds, EarlyEnds: earlyEnds, Targets: targetIndex.States, Workloads: workloads},
		Loops: []kube.Loop{
			injector,
			importer,
			publisher,
			recorder,
			configMapPublisher,
			podcertificate.New(cluster, podRequests, resolver),
			certletissuer.New(certletissuer.Options{Cluster: cluster, Authorities: authorities, Resolver: resolver, Surveyor: surveyor, TrustSettle: o.TrustSettle, HasPods: pods.HasPods}),
			reissue.New(reissue.Options{Cluster: cluster, Mode: current, Resolver: resolver, Surveyor: surveyor, Backlog: reissuing}),
			server,
			deletesecret.New(cluster, secrets, current),
			misplaced.New(misplaced.Options{Cluster: cluster, Targets: targets, OpenShift: o.OpenShiftAnnotations, Plugin: o.Mode.Mode == mode.Plugin}),
			request.NewDenials(cluster, current),
		},
	}
	c.Loops = append(c.Loops, restarter...)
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
