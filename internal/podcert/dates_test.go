package podcert

import (
	"testing"
	"time"
)

func TestDatesKeepToTheAPIServersRules(t *testing.T) {
	now := time.Date(2041, 3, 7, 11, 0, 0, 999e6, time.UTC)
	for name, tc := range map[string]struct {
		asked, rootLeft, want time.Duration // want is zero if it cannot be signed
	}{
		"the shortest":            {time.Hour, 100 * time.Hour, time.Hour},
		"a day":                   {24 * time.Hour, 100 * time.Hour, 24 * time.Hour},
		"cut to the root's end":   {24 * time.Hour, 2 * time.Hour, 2*time.Hour + backdate},
		"the root's last moment":  {24 * time.Hour, time.Hour - backdate, time.Hour},
		"the root is nearly over": {24 * time.Hour, time.Hour - backdate - time.Second, 0},
	} {
		notBefore, notAfter, ok := Validity(now, tc.asked, now.Truncate(time.Second).Add(tc.rootLeft))
		if ok != (tc.want > 0) || ok && notAfter.Sub(notBefore) != tc.want {
			t.Errorf("%s: from %s to %s (%t), want a life of %s", name, notBefore, notAfter, ok, tc.want)
		}
		if age := now.Sub(notBefore); age <= 0 || age >= 5*time.Minute {
			t.Errorf("%s: backdated by %s", name, age)
		}
		for _, refresh := range []time.Time{RefreshAt(notBefore, notAfter), EarliestRefresh(notBefore)} {
			if ok && min(refresh.Sub(notBefore), notAfter.Sub(refresh)) < 10*time.Minute {
				t.Errorf("%s: a refresh at %s is too near an end", name, refresh)
			}
		}
	}
}
