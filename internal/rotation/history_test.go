package rotation

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/pki"
)

var testNow = time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)

// newRoots makes roots a second apart, oldest first, that live for a day.
func newRoots(t testing.TB, count int) pki.Certificates {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	var roots pki.Certificates
	for i := range count {
		born := testNow.Add(time.Duration(i-count) * time.Second)
		chain, err := pki.SelfSign(&x509.Certificate{PublicKey: key.Public(), NotBefore: born, NotAfter: born.Add(24 * time.Hour)}, key)
		if err != nil {
			t.Fatal(err)
		}
		roots = append(roots, chain.Leaf())
	}
	return roots
}

func storedHistory(r pki.Certificates) string {
	der := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`{"previous":[{"root":%q,"since":"2041-03-07T11:00:00Z"}],"pending":[{"root":%q,"since":"2041-03-07T11:00:00.25Z"}],`+
		`"distrusted":[{"fingerprint":%q,"until":"2041-03-08T11:00:00Z"}]}`, der(r[0].Raw), der(r[1].Raw), pki.Fingerprint(r[2]))
}

func readText(text string) RootHistory {
	return ParseHistory(text)
}

func TestStoredHistoryOpens(t *testing.T) {
	r := newRoots(t, 4)
	history := readText(storedHistory(r))
	if !history.CA(r[3]).Equal(pki.Certificates{r[3], r[1], r[0]}) || !history.Distrusted.Has(r[2]) || history.Annotation() != storedHistory(r) {
		t.Errorf("it opens as %s", history.Annotation())
	}
}

func TestMerge(t *testing.T) {
	r := newRoots(t, 70)
	for name, test := range map[string]struct {
		held    pki.Certificates
		bundle  Bundle
		after   time.Duration
		want    pki.Certificates
		dropped int
	}{
		"old, then new":          {held: r[1:3], bundle: Bundle{Roots: r[:2]}, want: pki.Certificates{r[1], r[2], r[0]}},
		"distrusted":             {held: r[:2], bundle: Bundle{Roots: r[1:3], Distrusted: DistrustedRoots{}.With(r[0]).With(r[2])}, want: r[1:2]},
		"expired":                {held: r[:1], bundle: Bundle{Roots: r[69:]}, after: 24*time.Hour - 70*time.Second, want: r[69:]},
		"never empty":            {held: r[:1], bundle: Bundle{Roots: r[1:2]}, after: 48 * time.Hour, want: r[1:2]},
		"the oldest go":          {held: r[:69], bundle: Bundle{Roots: r[69:]}, want: r[6:], dropped: 6},
		"but none that is asked": {held: r, bundle: Bundle{Roots: r[:1]}, want: r[:1].With(r[7:]...), dropped: 6},
	} {
		if got, dropped := test.bundle.MergeInto(test.held, 1<<20, testNow.Add(test.after)); !got.Equal(test.want) || dropped != test.dropped {
			t.Errorf("%s: %d roots, %d dropped", name, len(got), dropped)
		}
	}
}

// A full root history under a full CA must not trade roots in and out on each pass.
func TestFullHistoryComesToRest(t *testing.T) {
	r := newRoots(t, 100)
	own, ca := r[99], &IssuingCA{Chain: pki.Chain{r[99]}}
	var history RootHistory
	for i, root := range r[:99] {
		if i%2 == 0 {
			history = history.Switched(root, own, testNow)
		} else {
			ca.History = ca.History.Switched(root, own, testNow)
		}
	}
	first, _ := history.Expecting(own, own, ca, testNow).Capped()
	second, _ := readText(first.Annotation()).Expecting(own, own, ca, testNow.Add(time.Minute)).Capped()
	if !first.Bundle(r[99:]).Roots.Equal(r[100-MaxRoots:]) || first.Annotation() != second.Annotation() {
		t.Errorf("%d roots, then %d", len(first.Previous), len(second.Previous))
	}
}

func TestHistoryFitsInAnAnnotation(t *testing.T) {
	r := newRoots(t, maxDistrusted+10)
	var history RootHistory
	for i, root := range r {
		history.Distrusted = history.Distrusted.With(root)
		if i < MaxRoots-1 {
			history.Previous = append(history.Previous, DatedRoot{Root: &x509.Certificate{Raw: make([]byte, 5000+i), NotAfter: root.NotAfter}, Since: testNow})
		}
	}
	history, dropped := history.tidy(nil, testNow).Capped()
	if size := len(history.Annotation()); size > 240<<10 || dropped == 0 || len(history.Distrusted) != maxDistrusted || !history.Distrusted.Has(r[len(r)-1]) {
		t.Errorf("%d bytes, %d roots dropped, %d distrusted", size, dropped, len(history.Distrusted))
	}
}

func TestCAThatGoesBackIsTrustedAgain(t *testing.T) {
	r := newRoots(t, 2)
	history := RootHistory{Distrusted: DistrustedRoots{}.With(r[0])}.Expecting(r[1], r[0], &IssuingCA{Chain: pki.Chain{r[0]}}, testNow)
	if history.Distrusted.Has(r[0]) || history.PendingSince(r[0]).IsZero() {
		t.Errorf("the root history is %s", history.Annotation())
	}
}

func FuzzParseHistory(f *testing.F) {
	r := newRoots(f, 4)
	for _, seed := range []string{storedHistory(r), `{"previous":[null]}`, `{"pending":[{}]}`, "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		history, _ := readText(text).Expecting(r[3], nil, nil, testNow).Capped()
		if got := readText(history.Annotation()); !got.CA(r[3]).Equal(history.CA(r[3])) {
			t.Errorf("%q does not survive encoding", text)
		}
	})
}
