package rotation

import (
	"crypto/x509"
	"testing"
	"time"
)

// fleetSurvey has no targets, and one answer for the peers and the users of a root.
type fleetSurvey Progress

func (fleetSurvey) Targets(*x509.Certificate) Progress      { return Progress{} }
func (s fleetSurvey) Peers(_, _ *x509.Certificate) Progress { return Progress(s) }
func (s fleetSurvey) Users(*x509.Certificate) Progress      { return Progress(s) }

func TestTrustWaitsForAFleetThatIsStillCatchingUp(t *testing.T) {
	timing, r, now := Timing{Settle: 3 * time.Minute, Started: testNow}, newRoots(t, 2), testNow.Add(20*time.Minute)
	handover := Handover{Old: r[0], Next: r[1], Published: testNow, End: r[0].NotAfter, Peers: true, Settle: timing.Settle}
	for lastProgress, over := range map[time.Time]bool{now: false, testNow: true} {
		if got := timing.AwaitTrust(handover, fleetSurvey{[]string{"Secret/shop/leaf"}, lastProgress}).Over(now); got != over {
			t.Errorf("with the last progress at %s, Over is %t", lastProgress, got)
		}
	}
}

// One namespace can make the count fall again and again, by making and deleting
// Certificates. That must not keep a distrusted root alive for all the others.
func TestRetireEndsThoughItsUsersKeepFalling(t *testing.T) {
	timing, old := Timing{Settle: 3 * time.Minute, Started: testNow}, DatedRoot{newRoots(t, 1)[0], testNow}
	for _, stragglers := range [][]string{nil, {"Secret/tenant/leaf"}} {
		for after, over := range map[time.Duration]bool{30 * time.Minute: false, 2 * time.Hour: true} {
			now := testNow.Add(after)
			if got := timing.AwaitRetire(old, fleetSurvey{stragglers, now}).Over(now); got != over {
				t.Errorf("after %s, with stragglers %q, Over is %t", after, stragglers, got)
			}
		}
	}
}
