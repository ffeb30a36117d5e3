package manager

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/kube"
)

// crdKeeper applies cert-manager's CRDs each time certlet becomes standalone.
func crdKeeper(writer client.Client, cluster *kube.Cluster, mode kube.Mode, adopt bool) kube.Loop {
	key := kube.NewKey("", "cert-manager.io")
	return kube.Controller[kube.NoMemory]{
		Name: "crds",
		Feeds: []kube.Feed{func(_ context.Context, q kube.Queue) {
			mode.OnChange(func() { q.Add(key) })
			q.Add(key)
		}},
		Reconcile: func(ctx context.Context, _ *kube.Pass[kube.NoMemory]) error {
			if !mode.Standalone() {
				return nil
			}
			return install.ApplyCRDs(ctx, writer, adopt)
		},
	}.Loop(cluster)
}
