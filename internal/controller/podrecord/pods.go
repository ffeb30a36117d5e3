package podrecord

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/workload"
)

// dropGonePods takes the pods that are gone out of a live record that a distrust is waiting for. certlet
// watches no pods, so this asks the API server. It reports whether it did.
func (rs *Records) dropGonePods(ctx context.Context, secret string) (looked bool, err error) {
	// The slots are taken first, so that a pod which starts during a listing is not judged by it.
	byNamespace := map[string][]podcert.Slot{}
	rs.with(secret, func(a *liveRecord) {
		if a.waitedFor {
			for at, c := range a.Named {
				byNamespace[c.Namespace()] = append(byNamespace[c.Namespace()], at)
			}
		}
		a.waitedFor = false
	})
	for namespace, slots := range byNamespace {
		if !rs.options.Cluster.Serves(namespace) {
			continue // it has left --namespaces, and certlet's rights have gone with it
		}
		present, failure := rs.podsIn(ctx, namespace)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("cannot tell which pods of namespace %s are gone: %w", namespace, failure))
			continue
		}
		rs.with(secret, func(a *liveRecord) {
			for _, at := range slots {
				if !present.Has(at.PodUID()) {
					delete(a.Named, at)
				}
			}
		})
	}
	return len(byNamespace) > 0, err
}

func (rs *Records) podsIn(ctx context.Context, namespace string) (sets.Set[types.UID], error) {
	pods, err := workload.UnfinishedPods(ctx, rs.options.Cluster.Live, namespace, labels.Everything())
	uids := sets.New[types.UID]()
	for _, pod := range pods {
		uids.Insert(pod.UID)
	}
	return uids, err
}
