package tlssecret

import "testing"

// A record that changed each time it was read and written would be written for ever.
func FuzzParseIssuance(f *testing.F) {
	f.Add(`{"serial":"0a","revision":2,"asked":"ff","signed":"2030-01-02T03:04:05Z"}`)
	f.Add(`{"SERIAL":"\ud800","revision":-1,"signed":"0001-01-01T01:00:00.5+01:00"}`)
	f.Add(`{"serial":7}`)
	f.Add("null")
	rewritten := func(text string) string {
		return parseIssuance(text).annotation()
	}
	f.Fuzz(func(t *testing.T, text string) {
		if once := rewritten(text); rewritten(once) != once {
			t.Errorf("%q is written as %q, and then as %q", text, once, rewritten(once))
		}
	})
}
