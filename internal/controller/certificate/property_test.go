package certificate

import (
	"flag"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"pgregory.net/rapid"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// TestPromises holds the first three promises over years of random events.
// -rapid.seed and -rapid.checks try others.
func TestPromises(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		h := &history{world: newWorld(t, 2), served: map[*leaf][]pki.Chain{}}
		h.onWrite = h.checkWrite
		if rapid.Bool().Draw(t, "under a CA") {
			h.swapCA(3*365*day, false)
		}
		began := h.now
		anyLeaf := rapid.SampledFrom(h.leaves)
		span := rapid.SampledFrom([]time.Duration{time.Second, 40 * time.Second, 4 * time.Minute, day, 70 * day, 300 * day})

		t.Repeat(map[string]func(*rapid.T){
			"time passes": func(t *rapid.T) { h.run(span.Draw(t, "for")) },
			"one pass":    func(t *rapid.T) { h.pass(anyLeaf.Draw(t, "leaf"), true) },
			"crash":       func(*rapid.T) { h.crash() },
			"crash between the writes": func(t *rapid.T) {
				h.pass(anyLeaf.Draw(t, "leaf"), false)
				h.crash()
			},
			"outage": func(t *rapid.T) {
				h.now = h.now.Add(span.Draw(t, "for"))
				h.crash()
			},
			"clock jumps": func(t *rapid.T) {
				h.run(0)
				h.now = h.now.Add(span.Draw(t, "by"))
			},
			"renewal": func(t *rapid.T) {
				certstatus.AskForIssuance(anyLeaf.Draw(t, "leaf").crt, "ManuallyTriggered", "", h.now)
				h.causes++
			},
			"CA swap": func(t *rapid.T) {
				if h.ca != nil {
					h.swapCA(rapid.SampledFrom([]time.Duration{35 * time.Second, time.Hour, 100 * day, 3650 * day}).Draw(t, "lifetime"), rapid.Bool().Draw(t, "same key"))
					h.causes += len(h.leaves)
				}
			},
			"lost Secret": func(t *rapid.T) {
				l := anyLeaf.Draw(t, "leaf")
				l.secret, h.served[l] = nil, nil // its root history goes with it
				h.causes++
			},
			"wiped target": func(t *rapid.T) {
				l := anyLeaf.Draw(t, "leaf")
				l.bundle = nil
				h.inject(l)
			},
			"restore": func(*rapid.T) { h.restore() },
			"":        func(*rapid.T) { h.checkTargets() },
		})

		h.run(time.Hour)
		h.checkAtRest(began)
	})
}

// history is a world that checks what happens in it.
type history struct {
	*world
	// served lists the chains that a server of each leaf may still hold.
	served map[*leaf][]pki.Chain
	// causes counts the events that are each worth one issuance.
	causes int
}

func (h *history) checkWrite(l *leaf, before, after content) {
	// Promise 3: what replaces a certificate is good.
	if after.unreadable != nil {
		h.t.Fatalf("wrote a broken Secret: %v", after.unreadable)
	}
	if before.chain != nil && before.chain.Leaf().Equal(after.chain.Leaf()) {
		return
	}
	if err := h.verify(l, after.chain, after.cas[:1]); err != nil {
		h.t.Fatalf("wrote a certificate that its own first root rejects: %v", err)
	}
	h.served[l] = append(h.served[l], after.chain)

	// Promise 1: trust comes first, unless there is no time left for it.
	if before.chain == nil || h.verify(l, before.chain, l.bundle) != nil || before.chain.End().Sub(h.now) <= rotation.Load {
		return
	}
	if err := h.verify(l, after.chain, l.bundle); err != nil {
		h.t.Fatalf("replaced a working certificate with one that its target rejects: %v", err)
	}
}

// checkTargets is the rest of promise 1: old roots stay until they expire.
func (h *history) checkTargets() {
	for _, l := range h.leaves {
		current := l.bundle
		h.inject(l)
		if len(l.bundle) > rotation.MaxRoots {
			h.t.Fatalf("a bundle has %d roots", len(l.bundle))
		}
		for _, chain := range h.served[l] {
			if !h.now.Before(chain.End()) {
				continue
			}
			if err := h.verify(l, chain, l.bundle); err != nil {
				h.t.Fatalf("a target rejects a certificate that a server may still hold: %v", err)
			}
		}
		l.bundle = current // the injector may lag
	}
}

// restore is promise 2: with no status and no memory, nothing is reissued.
func (h *history) restore() {
	h.run(0)
	for _, l := range h.leaves {
		if p := h.pass(l, true); p.trigger != nil {
			return // an issuance is under way
		}
	}
	h.crash()
	for _, l := range h.leaves {
		writes := l.writes
		l.crt.Status = cmapi.CertificateStatus{}
		if p := h.pass(l, true); p.trigger != nil || l.writes != writes {
			h.t.Fatalf("a restore led to a write (%v)", p.trigger)
		}
	}
}

func (h *history) checkAtRest(began time.Time) {
	// A certificate of 90 days is renewed every 60.
	limit, issuances := h.causes+len(h.leaves)*(1+int(h.now.Sub(began)/(60*day))), 0
	for _, l := range h.leaves {
		issuances += l.issuances
	}
	if issuances > limit {
		h.t.Fatalf("%d issuances, where %d have a cause", issuances, limit)
	}
	for _, l := range h.leaves {
		ready := certstatus.Condition(l.crt, cmapi.CertificateConditionReady)
		if h.ca != nil && ready.Reason == "ErrInvalidKeyPair" {
			continue // the CA has expired, and the status says so
		}
		if err := h.verify(l, readSecret(l.secret).chain, l.bundle); err != nil || ready.Reason != "Ready" {
			h.t.Fatalf("at rest the Certificate is %s (%s), and its target says: %v", ready.Reason, ready.Message, err)
		}
	}
}
