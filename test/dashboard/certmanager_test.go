//go:build dashboard

package dashboard

import (
	"net"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmlisters "github.com/cert-manager/cert-manager/pkg/client/listers/certmanager/v1"
	cmmetrics "github.com/cert-manager/cert-manager/pkg/metrics"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// serveCertManagerMetrics runs cert-manager's own metrics server, on the objects that the cluster has now.
func serveCertManagerMetrics(t *testing.T, cluster *harness.Cluster, address string) {
	t.Helper()
	snapshot := func(list client.ObjectList) cache.Indexer {
		objects := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		harness.Must(t, cluster.Client.List(t.Context(), list))
		harness.Must(t, meta.EachListItem(list, func(object runtime.Object) error { return objects.Add(object) }))
		return objects
	}
	metrics := cmmetrics.New(logr.Discard(), clock.RealClock{})
	metrics.SetupCertificateCollector(cmlisters.NewCertificateLister(snapshot(&cmapi.CertificateList{})))
	metrics.SetupIssuerCollector(cmlisters.NewIssuerLister(snapshot(&cmapi.IssuerList{})))
	metrics.SetupClusterIssuerCollector(cmlisters.NewClusterIssuerLister(snapshot(&cmapi.ClusterIssuerList{})))

	listener, err := net.Listen("tcp", address)
	harness.Must(t, err)
	server := metrics.NewServer(listener)
	t.Cleanup(func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // it ends with an error when it is closed
}
