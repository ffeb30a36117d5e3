package kube

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
)

func TestLanes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const width, slow = 4, 12
		var mu sync.Mutex
		var started []Key
		answer := make(chan struct{})
		l := &lanes{width: width}
		l.requeue = func(key Key) {
			go func() {
				if !l.enter(key) {
					return
				}
				defer l.leave(key)
				mu.Lock()
				started = append(started, key)
				mu.Unlock()
				if key.Namespace == "slow" {
					<-answer
				}
			}()
		}

		for i := range slow {
			l.requeue(NewKey("slow", strconv.Itoa(i)))
		}
		other := NewKey("other", "")
		l.requeue(other)
		synctest.Wait()
		if len(started) != width+1 || !slices.Contains(started, other) {
			t.Errorf("started %v, want a lane's worth and the other namespace's", started)
		}

		close(answer)
		synctest.Wait()
		if len(started) != slow+1 || len(l.byNamespace) != 0 {
			t.Errorf("started %v and kept %v, want each key once and nothing kept", started, l.byNamespace)
		}
	})
}
