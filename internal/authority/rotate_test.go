package authority

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
)

// life is a CA under a fake clock. Its state goes through the stored format at every step.
type life struct {
	issuer Issuer
	state  State
	now    time.Time
	// readers is what every kind of reader is seen to do.
	readers rotation.Progress
}

func newLife(spec certletv1.IssuerSpec) *life {
	issuer := clusterIssuer()
	*issuer.GetSpec() = spec
	return &life{issuer: issuer, state: must(NewState(issuer, testNow)), now: testNow}
}

// until runs the CA until done holds, and returns how long that took.
func (l *life) until(t *testing.T, done func() bool) time.Duration {
	t.Helper()
	began := l.now
	for range 1000 {
		timing := rotation.Timing{Settle: 3 * time.Minute, Started: testNow}
		l.state = must(l.state.WithRequests(l.issuer, l.now).WithNext(l.issuer, Supply{}, l.now))
		state := l.state.Rotation(l.issuer, timing.Settle, l.now)
		seen := rotation.Observation{Timing: timing, Readers: []rotation.Progress{l.readers}, Peers: l.readers, Users: map[string]rotation.Progress{}}
		for _, root := range state.Questions().Leaving {
			seen.Users[pki.Fingerprint(root)] = l.readers
		}
		result := rotation.Advance(state, seen, l.now)
		l.state = must(decodeState(must(l.state.After(result, l.now).encode())))
		wake := schedule.Earliest(result.Wake, l.state.NextRotation())
		if err := l.state.Signing.Chain.CheckDates(l.now); err != nil {
			t.Fatalf("the CA cannot sign: %v", err)
		}
		if done() {
			return l.now.Sub(began)
		}
		if !wake.After(l.now) {
			t.Fatalf("at %s the CA asks to be woken at %s", l.now, wake)
		}
		l.now = wake
	}
	t.Fatal("it never happened")
	return 0
}

func (l *life) untilSwitched(t *testing.T) time.Duration {
	t.Helper()
	old := l.state.Signing.Cert()
	return l.until(t, func() bool { return !l.state.Signing.Cert().Equal(old) })
}

func (l *life) ask(annotation string) {
	l.issuer.SetAnnotations(map[string]string{annotation: pki.Fingerprint(l.state.Signing.Cert())})
}

func TestRootsRotateAtHalfTheirLife(t *testing.T) {
	l := newLife(certletv1.IssuerSpec{})
	if got, want := l.untilSwitched(t), defaultRootDuration/2+24*time.Hour; got != want {
		t.Errorf("the first switch came after %s, want %s", got, want)
	}
	for range 20 {
		if got := l.untilSwitched(t); got != defaultRootDuration/2 || len(l.state.keyless.Previous) != 1 {
			t.Fatalf("a switch came after %s, with %d retiring roots", got, len(l.state.keyless.Previous))
		}
	}
}

func TestTimeToSwitch(t *testing.T) {
	duration := func(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }
	for name, test := range map[string]struct {
		spec   certletv1.IssuerSpec
		change func(*life)
		want   time.Duration
	}{
		"asked for":                {change: func(l *life) { l.ask(certletv1.RotateAnnotation) }, want: 3 * time.Minute},
		"distrusted":               {change: func(l *life) { l.ask(certletv1.DistrustAnnotation) }, want: 3 * time.Minute},
		"asked, with overlap":      {certletv1.IssuerSpec{Overlap: duration(time.Hour)}, func(l *life) { l.ask(certletv1.RotateAnnotation) }, time.Hour},
		"distrusted, with overlap": {certletv1.IssuerSpec{Overlap: duration(time.Hour)}, func(l *life) { l.ask(certletv1.DistrustAnnotation) }, 3 * time.Minute},
		"edited":                   {change: func(l *life) { l.issuer.GetSpec().Root.KeyAlgorithm = certletv1.Ed25519 }, want: 24 * time.Hour},
		"overlap past the root":    {certletv1.IssuerSpec{Root: certletv1.RootSpec{Duration: duration(time.Hour)}}, func(*life) {}, 45 * time.Minute},
		"expired in an outage":     {change: func(l *life) { l.now = l.now.Add(2 * defaultRootDuration) }, want: 0},
		"with a straggler": {change: func(l *life) {
			l.ask(certletv1.RotateAnnotation)
			l.readers.Stragglers = []string{"stuck"}
		}, want: 6 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLife(test.spec)
			test.change(l)
			if got := l.untilSwitched(t); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestDistrustCoversANextRoot(t *testing.T) {
	l := newLife(certletv1.IssuerSpec{})
	l.until(t, func() bool { return l.state.Next != nil })
	signing, next := l.state.Signing.Cert(), l.state.Next.Cert()
	l.issuer.SetAnnotations(map[string]string{certletv1.DistrustAnnotation: pki.Fingerprint(signing) + ", " + pki.Fingerprint(next)})
	l.until(t, func() bool { return l.state.keyless.Distrusted.Has(signing) })
	if roots := l.state.History().CA(l.state.Signing.Cert()); len(roots) != 1 || roots.Contains(next) || !l.state.keyless.Distrusted.Has(next) {
		t.Errorf("%d roots are trusted", len(roots))
	}
}

// The file is a CA in mid-rotation, made for this test alone. It must open whole
// in every release.
func TestFormat1Opens(t *testing.T) {
	stored := bytes.TrimSpace(must(os.ReadFile("testdata/format-1.json")))
	s := must(decodeState(stored))
	if s.Next == nil || len(s.keyless.Previous) != 1 || len(s.keyless.Distrusted) != 1 || !bytes.Equal(must(s.encode()), stored) {
		t.Errorf("it opens as %+v", s)
	}
	if _, err := decodeState(bytes.Replace(stored, []byte(`"version":1`), []byte(`"version":3`), 1)); err == nil || !strings.Contains(err.Error(), "newer certlet") {
		t.Errorf("a later format gives %v", err)
	}
}

func FuzzDecodeState(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/format-1.json")))
	f.Add(must(os.ReadFile("testdata/format-2.json")))
	f.Add([]byte(`{"version":1,"signing":{},"retiring":[null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := decodeState(data); err == nil {
			if _, err := decodeState(must(s.encode())); err != nil {
				t.Errorf("it does not survive encoding: %v", err)
			}
		}
	})
}
