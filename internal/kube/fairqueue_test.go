package kube

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	share = 16
	// A pass takes hang in a namespace whose name starts with "sick", and quick elsewhere.
	hang, quick = 30 * time.Second, 10 * time.Millisecond
)

// workedQueue is a fairQueue on synctest's clock.
type workedQueue struct {
	*fairQueue[Key]
	workers sync.WaitGroup

	log     sync.Mutex
	started []Key
}

func inQueueTest(t *testing.T, test func(*testing.T, *workedQueue)) {
	synctest.Test(t, func(t *testing.T) {
		q := &workedQueue{fairQueue: newFairQueue("", newShares(share), namespaceOfKey, newBackoff[Key]())}
		defer q.workers.Wait()
		defer q.ShutDown()
		test(t, q)
	})
}

// work starts the workers. As in a controller, a key that fails is retried.
func (q *workedQueue) work() {
	for range q.lanes.shares.workers() {
		q.workers.Go(func() {
			for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
				q.log.Lock()
				q.started = append(q.started, key)
				q.log.Unlock()
				if strings.HasPrefix(key.Namespace, "sick") {
					time.Sleep(hang)
					q.AddRateLimited(key)
				} else {
					time.Sleep(quick)
				}
				q.Done(key)
			}
		})
	}
}

func (q *workedQueue) fill(namespace string, keys, priority int) {
	for i := range keys {
		q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, NewKey(namespace, strconv.Itoa(i)))
	}
}

// startedAfter lets d pass, and counts the passes that the namespace has begun in all.
func (q *workedQueue) startedAfter(d time.Duration, namespace string) int {
	time.Sleep(d)
	synctest.Wait()
	q.log.Lock()
	defer q.log.Unlock()
	return len(slices.DeleteFunc(slices.Clone(q.started), func(key Key) bool { return key.Namespace != namespace }))
}

// next makes one pass that takes no time.
func (q *workedQueue) next() (Key, int) {
	key, priority, _ := q.GetWithPriority()
	q.Done(key)
	return key, priority
}

func TestNamespaceHasItsWholeShareAndNoMore(t *testing.T) {
	for _, test := range []struct {
		name  string
		sick  int
		after time.Duration
		want  int
	}{
		{"alone", 0, 0, share},
		{"beside one that has begun to hang", 1, time.Second, share},
		{"beside many that have begun to hang, it can at least start", firstWorkers - 1, time.Second, 1},
		{"beside several that are known to hang", 5, hang + time.Second, share},
		{"beside more of those than there are workers", 60, 4*hang + time.Second, share},
	} {
		t.Run(test.name, func(t *testing.T) {
			inQueueTest(t, func(t *testing.T, q *workedQueue) {
				for i := range test.sick {
					q.fill(fmt.Sprint("sick-", i), 100, Urgent)
				}
				q.work()
				time.Sleep(test.after)
				q.fill("healthy", 1000, Normal)
				if got := q.startedAfter(0, "healthy"); got != test.want {
					t.Errorf("it has %d workers, want %d", got, test.want)
				}
				if got := q.startedAfter(9*quick, "healthy"); got != 10*test.want {
					t.Errorf("it has begun %d passes in ten rounds, want %d", got, 10*test.want)
				}
			})
		})
	}
}

func TestNamespacesThatHangTakeTurnsToo(t *testing.T) {
	inQueueTest(t, func(t *testing.T, q *workedQueue) {
		const sick = 2 * firstWorkers
		for i := range sick {
			q.fill(fmt.Sprint("sick-", i), 100, Normal)
		}
		q.work()
		time.Sleep(12 * hang)
		for i := range sick {
			if got := q.startedAfter(0, fmt.Sprint("sick-", i)); got < 2 {
				t.Errorf("namespace %d has begun %d passes", i, got)
			}
		}
	})
}

func TestNamespaceThatHasRecoveredIsAsAnyOther(t *testing.T) {
	s, now := newShares(share), time.Now()
	pass := func(lasts time.Duration) {
		s.take("a")
		now = now.Add(lasts)
		s.release("a", now.Add(-lasts), now)
	}
	pass(hang)
	if pass(quick); !s.hangs("a") {
		t.Error("a pass that had nothing to write cleared it")
	}
	now = now.Add(stallMemory)
	if pass(quick); s.hangs("a") {
		t.Error("it still counts as hanging")
	}
}

func TestUrgentFloodsStarveNoOtherNamespace(t *testing.T) {
	inQueueTest(t, func(t *testing.T, q *workedQueue) {
		const floods = 50
		for i := range floods {
			q.fill(fmt.Sprint("flood-", i), 100, Urgent)
		}
		q.fill("renewal", 1, Normal)
		for range 2 * (floods + 1) {
			if key, _ := q.next(); key.Namespace == "renewal" {
				return
			}
		}
		t.Error("the renewal still waits after two rounds")
	})
}

func TestUrgentKeyOvertakesOtherNamespaces(t *testing.T) {
	inQueueTest(t, func(t *testing.T, q *workedQueue) {
		for i := range 1000 {
			q.fill(fmt.Sprint("found-", i), 1, Background)
		}
		q.fill("new", 1, Urgent)
		first, _ := q.next()
		second, _ := q.next()
		if first.Namespace != "new" && second.Namespace != "new" {
			t.Errorf("%v and %v went first", first, second)
		}
	})
}

func TestOrderWithinANamespace(t *testing.T) {
	inQueueTest(t, func(t *testing.T, q *workedQueue) {
		add := func(name string, priority int, after time.Duration) {
			q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority, After: after}, NewKey("a", name))
		}
		add("found", Background, 0)
		add("raised", Background, 0)
		add("changed", Normal, 0)
		add("raised", Normal, 0)
		add("changed", Background, time.Hour)
		add("timed", Urgent, time.Hour)
		add("timed", Normal, 0)
		var got []string
		for q.Len() > 0 {
			key, priority := q.next()
			got = append(got, fmt.Sprint(key.Name, " ", priority))
		}
		if want := []string{"timed 100", "changed 0", "raised 0", "found -100"}; !slices.Equal(got, want) {
			t.Errorf("the order is %q, want %q", got, want)
		}
		if left := len(q.entries) + len(q.taken) + len(q.lanes.turns) + len(q.lanes.byNamespace) + len(q.lanes.shares.held); left > 0 {
			t.Errorf("the empty queue still holds %d things", left)
		}
	})
}

func TestKeyThatChangesInItsPassWaitsForThatToEnd(t *testing.T) {
	inQueueTest(t, func(t *testing.T, q *workedQueue) {
		q.work()
		for range 3 {
			q.fill("a", 1, Normal)
			synctest.Wait()
		}
		if during, after := q.startedAfter(0, "a"), q.startedAfter(time.Hour, "a"); during != 1 || after != 2 {
			t.Errorf("%d passes at once and %d in all, want 1 and 2", during, after)
		}
	})
}

func TestPassReplacesTheKeysTimer(t *testing.T) {
	inQueueTest(t, func(t *testing.T, q *workedQueue) {
		key, began := NewKey("a", "key"), time.Now()
		q.AddAfter(key, time.Hour)
		q.AddAfter(key, time.Minute)
		q.AddAfter(key, 2*time.Hour)
		if q.next(); time.Since(began) != time.Minute {
			t.Errorf("it was due after %s, want the earliest of its times", time.Since(began))
		}

		q.AddAfter(key, time.Minute)
		q.Add(key)
		q.next()
		q.AddAfter(key, 5*time.Minute)
		if q.next(); time.Since(began) != 6*time.Minute {
			t.Errorf("it was due after %s, want the time that its last pass asked for", time.Since(began))
		}

		q.AddAfter(key, time.Minute)
		q.Add(key)
		q.next()
		if time.Sleep(3 * time.Hour); q.Len() > 0 {
			t.Error("it is due though its last pass asked for no other")
		}
	})
}

func TestQueueReportsTheWorkqueueMetrics(t *testing.T) {
	name := fmt.Sprint("test-", time.Now().UnixNano())
	q := newFairQueue(name, newShares(1), namespaceOfKey, newBackoff[Key]())
	defer q.ShutDown()
	q.Add(NewKey("a", "1"))
	q.Add(NewKey("a", "2"))
	q.Get()

	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	gauges := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if labels := series.GetLabel(); len(labels) > 0 && labels[0].GetValue() == name {
				gauges[strings.TrimPrefix(family.GetName(), "workqueue_")] = series.GetGauge().GetValue()
			}
		}
	}
	for _, want := range strings.Fields("adds_total retries_total queue_duration_seconds work_duration_seconds unfinished_work_seconds longest_running_processor_seconds") {
		if _, found := gauges[want]; !found {
			t.Errorf("there is no workqueue_%s", want)
		}
	}
	if gauges["depth"] != 1 {
		t.Errorf("the depth is %v, want it to count the key that waits for its namespace's worker", gauges["depth"])
	}
}
