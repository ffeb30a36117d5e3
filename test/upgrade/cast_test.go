//go:build upgrade

package upgrade

import (
	"sync"
	"testing"

	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

// A stage is what the scenarios of one upgrade share.
type stage struct {
	*harness.Cluster
	release harness.Version
	aws     *acmtest.Server
	// before is set at the cue installed, and after at settled.
	before, after snapshot
}

// A cue is a point of the upgrade that every scenario must reach before any goes
// on. So each scenario reads from top to bottom, though all run at once.
type cue int

const (
	// After slowedDown the release runs with longSettle.
	slowedDown cue = iota
	// After installed the checkout is installed, and its controller stands by.
	installed
	// After handedOver the checkout's controller leads, and the hold is lifted.
	handedOver
	// After settled every rotation has finished, and the controller is idle.
	settled
	cueCount
)

// A cast is the scenarios, running.
type cast struct {
	arrivals  [cueCount]sync.WaitGroup
	given     [cueCount]chan struct{}
	dismissed chan struct{}
	running   sync.WaitGroup
}

// play starts each scenario as a subtest, whatever -parallel is.
func (s *stage) play(t *testing.T, scenarios map[string]func(*scenario)) *cast {
	c := &cast{dismissed: make(chan struct{})}
	for cue := range cueCount {
		c.arrivals[cue].Add(len(scenarios))
		c.given[cue] = make(chan struct{})
	}
	for name, body := range scenarios {
		c.running.Go(func() {
			p := &player{cast: c}
			defer p.arrive(cueCount - 1) // one that has failed, or that -run leaves out, holds nobody up
			t.Run(name, func(t *testing.T) { body(newScenario(t, s, p)) })
		})
	}
	return c
}

// at runs action once every scenario waits for the cue, and then gives the cue.
func (c *cast) at(cue cue, action func()) {
	c.arrivals[cue].Wait()
	action()
	close(c.given[cue])
}

// dismiss waits for the scenarios to end, and fails those that still need a cue.
func (c *cast) dismiss() {
	close(c.dismissed)
	c.running.Wait()
}

// A player is one scenario's place among the cues.
type player struct {
	*cast
	next cue
}

// arrive reports the scenario as ready for every cue up to this one.
func (p *player) arrive(cue cue) {
	for ; p.next <= cue; p.next++ {
		p.arrivals[p.next].Done()
	}
}

func (p *player) await(t *testing.T, cue cue) {
	t.Helper()
	p.arrive(cue)
	select {
	case <-p.given[cue]:
	case <-p.dismissed:
	}
	select { // both may be closed by now
	case <-p.given[cue]:
	default:
		t.Fatal("the upgrade was given up")
	}
}
