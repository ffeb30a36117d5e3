package recent_test

import (
	"testing"

	"github.com/certlet/certlet/internal/recent"
)

func TestRememberComputesOnlyWhatIsNotHeld(t *testing.T) {
	cache := recent.New[rune, error](2)
	var computed []rune
	for _, key := range "abacab" {
		err := cache.Remember(key, func() error {
			computed = append(computed, key)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if got, want := string(computed), "abcb"; got != want {
		t.Errorf("it computed %q, want %q: a nil result counts, and the least recently used goes first", got, want)
	}
}
