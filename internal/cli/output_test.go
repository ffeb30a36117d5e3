package cli

import "testing"

func TestWantsColour(t *testing.T) {
	for name, c := range map[string]struct {
		terminal bool
		env      map[string]string
		want     bool
	}{
		"a terminal":      {true, nil, true},
		"a pipe":          {false, nil, false},
		"NO_COLOR":        {true, map[string]string{"NO_COLOR": "1"}, false},
		"a dumb terminal": {true, map[string]string{"TERM": "dumb"}, false},
	} {
		if got := wantsColour(c.terminal, func(key string) string { return c.env[key] }); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
