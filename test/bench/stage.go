package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

const year = 365 * 24 * time.Hour

// A stage is one contender on one control plane.
type stage struct {
	*harness.Cluster
	options
	contender    *contender
	installation installation
	processes    []*harness.Process
}

func (c *contender) onFreshCluster(t harness.T, o options, body func(harness.T, *stage)) {
	scoped(t, func(t harness.T) {
		// As on real clusters. Without it cert-manager holds itself to 20 requests a second.
		fairness := []string{"--enable-priority-and-fairness=true"}
		body(t, &stage{options: o, contender: c, Cluster: harness.StartCluster(t, harness.Options{NoControllers: true, APIServerArgs: fairness})})
	})
}

// scoped runs body, and undoes its work at once and not when t ends.
func scoped(t harness.T, body func(harness.T)) {
	scope := harness.NewSession(t.Name(), os.Stderr)
	t.Cleanup(func() { _ = scope.Close() }) // for an interrupt
	_ = scope.Do(body)                      // Close returns the same failures
	harness.Must(t, scope.Close())
}

// start installs the contender if need be, starts it and waits until it is quiet. args are for certlet only.
func (s *stage) start(t harness.T, args ...string) {
	if s.installation.start == nil {
		s.installation = s.contender.install(t, s.Cluster)
	}
	s.processes = s.installation.start(t, args)
	s.awaitQuiet(t)
}

// awaitQuiet waits for a second in which the contender and the API server
// together use less than a fifth of a core.
func (s *stage) awaitQuiet(t harness.T) {
	all := append([]*harness.Process{s.APIServer()}, s.processes...)
	harness.Eventually(t, "the cluster to come to rest", func() error {
		before := cpuTime(t, all...)
		time.Sleep(time.Second)
		if used := cpuTime(t, all...) - before; used >= time.Second/5 {
			return fmt.Errorf("it used %s of CPU in the last second", used)
		}
		return nil
	})
}

// writesSince returns the contender's writes, Events included. Access reviews
// store nothing, and leader election is the same whatever the work.
func (s *stage) writesSince(t harness.T, instant time.Time) harness.Writes {
	return s.Writes(t).Since(instant).Where(func(w harness.Write) bool {
		election := w.Resource == "leases" || w.Resource == "events" && (w.Namespace == metav1.NamespaceSystem || w.Namespace == s.contender.namespace)
		return strings.HasPrefix(w.User, "system:serviceaccount:"+s.contender.namespace+":") && !election && w.Resource != "subjectaccessreviews"
	})
}

func (s *stage) writesEach(t harness.T, since time.Time, count int) float64 {
	return float64(len(s.writesSince(t, since))) / float64(count)
}

func (s *stage) record(t harness.T, id figureID, value float64) {
	s.contender.record(t, id, sample{value: value})
}

// createAll creates count objects, eight at a time.
func (s *stage) createAll(t harness.T, count int, object func(i int) client.Object) {
	var next atomic.Int64
	var creators sync.WaitGroup
	for range 8 {
		creators.Go(func() {
			for i := int(next.Add(1)); i <= count && !t.Failed(); i = int(next.Add(1)) {
				harness.Must(t, s.Client.Create(context.Background(), object(i)))
			}
		})
	}
	creators.Wait()
	if t.Failed() {
		t.Fatalf("cannot create all %d objects", count)
	}
}
