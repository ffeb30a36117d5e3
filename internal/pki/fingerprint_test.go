package pki

import (
	"crypto/x509"
	"slices"
	"testing"
)

func TestParseFingerprints(t *testing.T) {
	for text, want := range map[string]struct {
		prefixes []FingerprintPrefix
		invalid  []string
	}{
		"":                               {},
		"3F2A9C1B7D40,\n 0123456789abcd": {prefixes: []FingerprintPrefix{"3f2a9c1b7d40", "0123456789abcd"}},
		"sha256 Fingerprint=3F:2A:9C:1B:7D:40:00": {prefixes: []FingerprintPrefix{"3f2a9c1b7d4000"}},
		"3f2a9c1b7d4 Yesterday 3f2a9c1b7d40":      {[]FingerprintPrefix{"3f2a9c1b7d40"}, []string{"3f2a9c1b7d4", "Yesterday"}},
	} {
		if prefixes, invalid := ParseFingerprints(text); !slices.Equal(prefixes, want.prefixes) || !slices.Equal(invalid, want.invalid) {
			t.Errorf("%q gives %q and %q, want %+v", text, prefixes, invalid, want)
		}
	}
}

func TestNoRootLoadsAndTrustsNothing(t *testing.T) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(PEM(NoRoot())) {
		t.Fatal("a client cannot load it")
	}
	if _, err := NoRoot().Verify(x509.VerifyOptions{Roots: pool}); err == nil || NoRoot().IsCA {
		t.Error("it verifies, or is a CA")
	}
	// Were it to differ between processes, each restart would rewrite the bundles that hold it.
	if got := ShortFingerprint(NoRoot()); got != "b3a641c60d43" {
		t.Errorf("its fingerprint is %s", got)
	}
}
