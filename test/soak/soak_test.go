//go:build soak

package soak

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

const (
	defaultLength = 24 * time.Minute
	// trustSettle is also how long a step waits for a straggler. Like the default, it is longer
	// than a restart of the API server, in which no reader can be written.
	trustSettle = 20 * time.Second
	// lag is how long a pod takes to load a changed file.
	lag = 3 * time.Second
)

// features are set up side by side. Each starts its calls, and returns what it does again and again.
var features = map[string]func(*feature) round{
	"self-signed":   selfSigned,
	"CA chain":      caChain,
	"ClusterIssuer": clusterIssuer,
	"swapped CA":    swappedCA,
	"CertletIssuer": certletIssuer,
	"supplied CA":   suppliedCA,
	"offline root":  offlineRoot,
	"import":        acmImport,
	"guard":         guardedTargets,
	"publish":       publishedRoots,
	"restarts":      restartedWorkloads,
	"pods":          podCertificates,
	"tenants":       passingTenants,
	"inspections":   inspections,
}

// A soak is one cluster with one replica of certlet.
type soak struct {
	*harness.Cluster
	aws    *acmtest.Server
	length time.Duration
	// outage is locked while the API server is restarted. See [soak.whileUp].
	outage sync.RWMutex
}

func TestSoak(t *testing.T) {
	s := start(t)
	running, stop := context.WithCancel(t.Context())
	wait := s.runFeatures(running, t)
	end := sync.OnceFunc(func() {
		stop()
		wait()
	})
	defer end()

	s.killAndRestart(t, s.length/3)
	laps := s.liveThroughRestarts(t, s.length*2/3)
	end()

	t.Run("levels off", func(t *testing.T) { wantLevel(t, laps) })
	t.Run("log", func(t *testing.T) { wantEveryAction(t, s.Certlet.Log()) })
}

func start(t *testing.T) *soak {
	s := &soak{length: defaultLength, aws: acmtest.Start(t)}
	if text := os.Getenv("CERTLET_SOAK_LENGTH"); text != "" {
		var err error
		if s.length, err = time.ParseDuration(text); err != nil || s.length < minLength {
			t.Fatalf("CERTLET_SOAK_LENGTH is %q, want a duration of at least %s", text, minLength)
		}
	}
	s.Cluster = harness.StartCluster(t, harness.Options{NoControllers: true, Workloads: true})
	s.InstallGatewayAPI(t, "gateways", "listenersets")
	s.Install(t, "--restarts")
	s.RestartControllers(t) // after the install, so that its garbage collector knows the CRDs
	s.StartKubelet(t)

	s.Certlet = s.NewCertlet(t, append([]string{"--trust-settle=" + trustSettle.String(), "--openshift-annotations"}, shortLease...)...)
	s.Certlet.Env = acmtest.Env(s.aws.URL)
	s.Certlet.Start(t)
	t.Cleanup(func() {
		harness.Must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), "certlet.log"), []byte(s.Certlet.Log()), 0o600))
	})
	return s
}

// runFeatures returns once all features are set up. They then repeat their rounds until ctx ends.
func (s *soak) runFeatures(ctx context.Context, t *testing.T) (wait func()) {
	setUp, finished := newBarrier(len(features)), newBarrier(len(features))
	var subtests sync.WaitGroup
	for name, feature := range features {
		subtests.Go(func() {
			passSetUp, passFinished := sync.OnceFunc(setUp.pass), sync.OnceFunc(finished.pass)
			defer passFinished() // for a feature that -run leaves out
			defer passSetUp()
			t.Run(name, func(t *testing.T) {
				// A subtest's objects go when it ends, which doctor must not see.
				defer passFinished()
				defer passSetUp()
				f := s.newFeature(t)
				round := feature(f)
				passSetUp()
				f.repeat(ctx, round)
			})
		})
	}
	setUp.Wait()
	return subtests.Wait
}

// A barrier holds goroutines until all have come.
type barrier struct{ sync.WaitGroup }

func newBarrier(goroutines int) *barrier {
	b := new(barrier)
	b.Add(goroutines)
	return b
}

func (b *barrier) pass() {
	b.Done()
	b.Wait()
}
