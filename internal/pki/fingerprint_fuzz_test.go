package pki

import (
	"slices"
	"strings"
	"testing"
)

// A distrust request names no root by fewer digits than a message shows, and drops no word unreported.
func FuzzParseFingerprints(f *testing.F) {
	f.Add("3f2a9c1b7d40, 3F2A9C1B7D41\r\nroot")
	f.Add("SHA256 Fingerprint=3F:2A:9C:1B:7D:40:00:11 sha2-256 fingerprint=3f2a")
	f.Add("::::::::::::,\ufeff3f2a9c1b7d40")
	f.Fuzz(func(t *testing.T, text string) {
		prefixes, invalid := ParseFingerprints(text)
		var words []string
		for _, prefix := range prefixes {
			if words = append(words, string(prefix)); len(prefix) < shortFingerprintDigits || strings.Trim(string(prefix), "0123456789abcdef") != "" {
				t.Errorf("%q gives the prefix %q", text, prefix)
			}
		}
		gotPrefixes, gotInvalid := ParseFingerprints(strings.Join(slices.Concat(words, invalid), ","))
		if !slices.Equal(gotPrefixes, prefixes) || !slices.Equal(gotInvalid, invalid) {
			t.Errorf("%q gives %q and %q, and those give %q and %q", text, prefixes, invalid, gotPrefixes, gotInvalid)
		}
		if got, _ := ParseFingerprints(text + "," + Fingerprint(NoRoot())); len(got) != len(prefixes)+1 || !got[len(prefixes)].Matches(Fingerprint(NoRoot())) {
			t.Errorf("%q hides the fingerprint that follows it", text)
		}
	})
}
