package sim_test

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/certlet/certlet/internal/kube"
)

// TestPromises holds the first three promises, and that on distrust, of docs/contributing/architecture.md over years
// of random events, for each kind of issuer on each path. -rapid.seed and
// -rapid.checks try other histories.
func TestPromises(t *testing.T) {
	setDefault(t, "rapid.seed", "1")
	setDefault(t, "rapid.checks", "10")
	for _, issuer := range issuerKinds {
		for _, p := range []path{directPath, requestPath} {
			t.Run(issuer.name+"/requests="+string(p), rapid.MakeCheck(func(t *rapid.T) {
				h := newHistory(t, issuer, p)
				t.Repeat(h.events())
				h.Run(time.Hour)
				h.checkAtRest()
			}))
		}
	}
}

// setDefault sets a flag for one test, unless the command line has.
func setDefault(t *testing.T, name, value string) {
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	if given {
		return
	}
	f := flag.Lookup(name)
	if err := f.Value.Set(value); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
}

var (
	anyLeaf = rapid.SampledFrom(leaves)
	anySpan = rapid.SampledFrom([]time.Duration{time.Second, 40 * time.Second, 4 * time.Minute, day, 70 * day, 300 * day})
	anyLoop = rapid.SampledFrom([]string{injectLoop, certificateLoop, requestLoop})
)

// events lists what can happen next. Most leave the loops' reaction to later
// events, so that changes and crashes meet work that is half done.
func (h *history) events() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"time passes": func(t *rapid.T) {
			span := anySpan.Draw(t, "for")
			h.Run(span)
			if span >= time.Hour {
				h.checkAtRest()
			}
		},
		"a few passes": func(t *rapid.T) {
			for range rapid.IntRange(1, 8).Draw(t, "passes") {
				h.Step()
			}
		},
		"a loop lags": func(t *rapid.T) { h.lag(h.Hold(anyLoop.Draw(t, "loop"))) },
		"caches lag":  func(*rapid.T) { h.lag(h.HoldCaches()) },
		"crash":       func(*rapid.T) { h.Crash() },
		"crash between the writes": func(t *rapid.T) {
			h.CrashAfter(rapid.IntRange(1, 6).Draw(t, "after writes"))
		},
		"outage": func(t *rapid.T) {
			h.Jump(anySpan.Draw(t, "for"))
			h.Crash()
		},
		"clock jumps": func(t *rapid.T) { h.jumpClock(anySpan.Draw(t, "by")) },
		"renewal":     func(t *rapid.T) { h.askForRenewal(anyLeaf.Draw(t, "leaf")) },
		"CA changes": func(t *rapid.T) {
			if h.issuer.change == nil {
				t.Skip("there is no CA")
			}
			h.issuer.change(t, h)
		},
		"distrust": func(t *rapid.T) {
			h.issuer.distrust(t, h)
		},
		"distrust while something is stuck": h.distrustWhileStuck,
		"follow-ca is edited":               h.optOut,
		"issuer is recreated":               h.recreateIssuer,
		"two leaders":                       h.twoLeaders,
		"lost Secret": func(t *rapid.T) {
			name := anyLeaf.Draw(t, "leaf")
			h.Delete(h.secret(name))
			h.served[name] = nil // its root history goes with it
			h.addCause(name)
		},
		"wiped target": func(t *rapid.T) {
			target := h.target(anyLeaf.Draw(t, "leaf"))
			h.Edit(target, func() { target.Webhooks[0].ClientConfig.CABundle = nil })
			h.repairTargets(target.Name)
		},
		"restore": func(*rapid.T) { h.checkRestore() },
		"":        func(*rapid.T) { h.checkTargets() },
	}
}

// jumpClock moves the clock on under a running process.
func (h *history) jumpClock(by time.Duration) {
	// A target that is behind when the clock passes a deadline counts as stuck.
	h.Run(0)
	// So does a leaf that a distrust's Retire step is waiting for.
	for _, name := range leaves {
		if own := h.roots[name]; by > longestRetire && own != nil && h.isDistrusted(own) && h.caHasLeft(own) {
			h.overdue = h.overdue.With(own)
		}
	}
	h.Jump(by)
}

// lag lets all else work while something is held back, for longer than an API
// server gets to load a bundle, and not so long that a step gives up on it.
func (h *history) lag(release func()) {
	if h.nearAnEnd(10 * time.Minute) {
		h.Run(0)
	} else {
		h.Run(10 * time.Second)
	}
	release()
	h.Run(0)
}

// nearAnEnd reports whether a chain has less than so much time left, which may cut Trust short.
func (h *history) nearAnEnd(within time.Duration) bool {
	for _, name := range h.certificates {
		if chain, err := chainIn(h.secret(name)); err == nil && chain.End().After(h.Now()) && chain.End().Sub(h.Now()) < within {
			return true
		}
	}
	return false
}

// repairTargets lets the injector work before any Secret changes. Trust does not
// cover a target that is wiped in the instant before the Switch.
func (h *history) repairTargets(wiped string) {
	defer h.Hold(certificateLoop)()
	h.Run(0)
	if len(h.bundle(wiped)) == 0 && len(h.served[wiped]) > 0 {
		h.Run(kube.RepairInterval) // so many wipes in a row count as a fight
	}
}
