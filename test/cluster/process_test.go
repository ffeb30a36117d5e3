//go:build cluster

package cluster

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/certlet/certlet/test/harness"
)

const (
	// shortSettle is less than a rollout takes, so a rotation that did not wait for the
	// rollouts would break calls.
	shortSettle = 2 * time.Second
	// restartDelay is the longest that certlet takes to begin a rollout that is due, with a margin.
	restartDelay = 15 * time.Second
)

// A process is certlet, installed with --restarts and run beside the test with its pod's
// arguments and account. Kubernetes has no way to send a pod SIGKILL without warning.
type process struct {
	mu      sync.Mutex
	replica *harness.Certlet
}

// startProcess installs certlet. The caller has arranged for its removal.
func startProcess(t *testing.T) *process {
	t.Helper()
	cluster.CLI(t, "install", "--restarts").Must(t)
	scaleCertlet(t, 0)
	awaitNoCertletPod(t)
	return &process{replica: cluster.RunCertlet(t, "--leader-elect=false", fmt.Sprint("--trust-settle=", shortSettle))}
}

// kill sends SIGKILL, and starts certlet again. The tests that share the process each
// pick their moments, which are arbitrary ones for the others.
func (p *process) kill(t *testing.T) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replica.Restart(t)
}

// wantAtRest kills certlet once more, and expects the new process to roll nothing.
func (p *process) wantAtRest(t *testing.T, workloads ...workload) {
	t.Helper()
	before := map[workload]int{}
	for _, w := range workloads {
		before[w] = w.rollouts(t)
		t.Logf("%s: %d rollouts", w, before[w])
	}
	p.kill(t)
	harness.Consistently(t, restartDelay, "nothing is rolled again", func() error {
		for w, want := range before {
			if got := w.rollouts(t); got != want {
				return fmt.Errorf("%s has had %d rollouts, want %d", w, got, want)
			}
		}
		return nil
	})
}
