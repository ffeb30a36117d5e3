package manager

import (
	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/controller/inject"
	"github.com/certlet/certlet/internal/controller/podrecord"
	"github.com/certlet/certlet/internal/controller/publish"
	"github.com/certlet/certlet/internal/controller/restart"
	"github.com/certlet/certlet/internal/controller/trustbundle"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/internal/workload"
)

// readers has each kind of reader that rotations wait for, and the controllers that keep them up to date.
type readers struct {
	all   []trust.Reader
	loops []kube.Loop

	targets     *inject.Index
	published   *publish.Reader
	podRequests *kube.Gate
	pods        *podrecord.Records
	// workloads is nil while restarts are off.
	workloads func() []workload.State
}

func (r *readers) add(loop kube.Loop, reader trust.Reader) {
	r.loops, r.all = append(r.loops, loop), append(r.all, reader)
}

func newReaders(injection inject.Options, authorities *authority.Store, o Options) readers {
	cluster := injection.Cluster
	injector, targets := inject.New(injection)
	r := readers{targets: targets, podRequests: cluster.Gate(&certificatesv1.PodCertificateRequest{})}
	r.add(injector, targets)

	publisher, published := publish.New(publish.Options{Cluster: cluster, Authorities: authorities, TrustSettle: o.TrustSettle})
	r.published = published
	r.add(publisher, published)

	recorder, pods := podrecord.New(podrecord.Options{Cluster: cluster, Authorities: authorities, Gate: r.podRequests, MayListPods: o.Restarts})
	r.pods = pods
	r.add(recorder, pods)
	// Every ServiceAccount may list bundles. The right to write them is installed with that to list requests.
	trustBundles := cluster.Gate(&certificatesv1.ClusterTrustBundle{}, &certificatesv1.PodCertificateRequest{})
	r.add(trustbundle.New(trustbundle.Options{Cluster: cluster, Authorities: authorities, Gate: trustBundles, TrustSettle: o.TrustSettle, HasPods: pods.HasPods}))

	if o.Restarts {
		restarter, workloads := restart.New(restart.Options{
			Cluster: cluster, Targets: injection.Targets, Authorities: authorities, ConfigMaps: targets.ConfigMaps, TrustBundles: trustBundles,
			TrustSettle: o.TrustSettle, Concurrent: o.ConcurrentRestarts,
		})
		r.workloads = workloads.States
		r.add(restarter, workloads)
	}
	return r
}
