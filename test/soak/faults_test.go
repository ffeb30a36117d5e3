//go:build soak

package soak

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

var (
	// shortLease lets a killed certlet lead again soon. A restart of the API server outlasts
	// it, so that certlet loses the Lease and executes itself again.
	shortLease = []string{"--leader-election-lease-duration=4s", "--leader-election-renew-deadline=3s", "--leader-election-retry-period=500ms"}
	// longLease outlasts a restart of the API server, so that one process lives on.
	longLease = []string{"--leader-election-lease-duration=3m", "--leader-election-renew-deadline=2m", "--leader-election-retry-period=2s"}
)

// whileUp runs requests that the API server must answer. They wait out a restart, from the kill
// until the API server and its policies are ready, and a restart waits for them. So an outage
// explains no error, and none is excused. certlet's own requests are cut off wherever they are.
//
// Calls must not be nested, as a restart that waits for the outer one blocks the inner one.
func (s *soak) whileUp(requests func()) {
	s.outage.RLock()
	defer s.outage.RUnlock()
	requests()
}

func (s *soak) restartAPIServer(t *testing.T) {
	s.outage.Lock()
	defer s.outage.Unlock()
	killed := time.Now()
	s.StopAPIServer()
	s.StartAPIServer(t)
	s.AwaitPolicies(t)
	t.Logf("%s killed the API server, which was ready again after %s", killed.Format(time.TimeOnly), time.Since(killed).Round(time.Second))
}

func (s *soak) killCertlet(t *testing.T) {
	if s.Certlet.Process.Exited() {
		t.Error("certlet has exited by itself")
	}
	t.Logf("%s killed certlet", time.Now().Format(time.TimeOnly))
	s.Certlet.Restart(t)
}

// killAndRestart kills certlet, and each third time the API server, at seeded random moments.
func (s *soak) killAndRestart(t *testing.T, period time.Duration) {
	const seed = 1
	random := rand.New(rand.NewPCG(seed, seed))
	faults := []func(*testing.T){s.killCertlet, s.restartAPIServer, s.killCertlet}
	for began, i := time.Now(), 0; time.Since(began) < period; i++ {
		// Some lives must be long enough for a wait, which each start begins again.
		time.Sleep(time.Duration(random.Int64N(int64(5 * trustSettle / 2))))
		faults[i%len(faults)](t)
	}
}

// liveThroughRestarts kills certlet one last time, and measures the process that follows.
// Each lap starts with a restart of the API server, so that the laps are alike.
func (s *soak) liveThroughRestarts(t *testing.T, period time.Duration) []lap {
	s.Certlet.Args = append(s.Certlet.Args, longLease...)
	s.killCertlet(t)
	starts := func() int { return strings.Count(s.Certlet.Log(), `"msg":"starting"`) }
	before := starts()

	laps := make([]lap, lapCount)
	for i := range laps {
		end := time.Now().Add(period / lapCount)
		s.restartAPIServer(t)
		laps[i] = measure(t, s.Certlet, end)
		t.Logf("lap %d: %s", i+1, laps[i])
	}
	if more := starts() - before; more > 0 || before == 0 {
		t.Errorf("certlet started %d times before the laps and %d times in them, so they did not measure one process", before, more)
	}
	return laps
}
