package phrase

import "testing"

func TestPhrases(t *testing.T) {
	for want, got := range map[string]string{
		"0 pods":          Count(0, "pod"),
		"1 pod":           Count(1, "pod"),
		"":                List(nil, 2),
		"a, b":            List([]string{"a", "b"}, 2),
		"a, b and 1 more": List([]string{"a", "b", "c"}, 2),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
