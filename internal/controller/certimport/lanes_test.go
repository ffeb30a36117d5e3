package certimport

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestLanes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var started []client.ObjectKey
		answer := make(chan struct{})
		l := newLanes(func(_ context.Context, key client.ObjectKey) (reconcile.Result, error) {
			mu.Lock()
			started = append(started, key)
			mu.Unlock()
			if key.Namespace == "slow" {
				<-answer
			}
			return reconcile.Result{}, nil
		})
		queue := func(keys ...client.ObjectKey) {
			go func() { _, _ = l.reconcile(t.Context(), keys[0]) }()
		}
		l.requeueWith(queue)

		const slow = 3 * workersPerNamespace
		for i := range slow {
			queue(client.ObjectKey{Namespace: "slow", Name: strconv.Itoa(i)})
		}
		other := client.ObjectKey{Namespace: "other"}
		queue(other)
		synctest.Wait()
		if len(started) != workersPerNamespace+1 || !slices.Contains(started, other) {
			t.Errorf("started %v, want a lane's worth and the other namespace's", started)
		}

		close(answer)
		synctest.Wait()
		if len(started) != slow+1 || len(l.byNamespace) != 0 {
			t.Errorf("started %v and kept %v, want each key once and nothing kept", started, l.byNamespace)
		}
	})
}
