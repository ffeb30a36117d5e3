package safetext_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/certlet/certlet/internal/safetext"
)

var escapes = map[string]struct{ text, want string }{
	"plain":           {`it's "a\b" café 証明書`, `it's "a\b" café 証明書`},
	"escape sequence": {"\x1b[2Ja\x1b]0;title\a", `\x1b[2Ja\x1b]0;title\a`},
	"C1 and DEL":      {"\u009b2J\x7f", `\u009b2J\x7f`},
	"line breaks":     {"a\r\nb\u2028c\td", `a\r\nb\u2028c\td`},
	"bidi marks":      {"\u202egpj.\u2066exe\u200f", `\u202egpj.\u2066exe\u200f`},
	"invisible":       {"a\u200bb\U000e0041", `a\u200bb\U000e0041`},
}

func TestTerminalEscapesWhatATerminalActsOn(t *testing.T) {
	for name, c := range escapes {
		if got := safetext.Terminal(c.text); got != c.want || safetext.Terminal(got) != got {
			t.Errorf("%s: got %s, want %s, also on a second call", name, got, c.want)
		}
	}
	if got := safetext.Terminal("a\x9bb"); got != "a\ufffdb" {
		t.Errorf("a byte that is not UTF-8 gave %q", got)
	}
}

func TestJSONIsPrintableAndExact(t *testing.T) {
	for name, c := range escapes {
		var out strings.Builder
		if err := safetext.JSON(&out, c.text); err != nil {
			t.Fatal(err)
		}
		if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("%s: %q is not printable", name, out.String())
		}
		var decoded string
		if err := json.Unmarshal([]byte(out.String()), &decoded); err != nil || decoded != c.text {
			t.Errorf("%s: decoded to %q, %v", name, decoded, err)
		}
	}
}

func TestSpreadsheetLeavesNoFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1":                     "'=1+1",
		"+1":                       "'+1",
		"-1":                       "'-1",
		"@SUM(A1)":                 "'@SUM(A1)",
		"  =1":                     "  '=1",
		"＝1":                       "'＝1",
		"\t=1":                     `\t=1`,
		"a\r\n=1":                  `a\r\n=1`,
		`a;=1,"+2; @3`:             `a;'=1,"'+2; '@3`,
		"CN=a-b,O=c; ops@corp.net": "CN=a-b,O=c; ops@corp.net",
	} {
		if got := safetext.Spreadsheet(text); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestClipAndWrapCountColumns(t *testing.T) {
	for text, want := range map[string]string{"abcde": "abcde", "abcdef": "abcd…", "証明書": "証明…", "a証明書": "a証…", "cafe\u0301s": "cafe\u0301s"} {
		if got := safetext.Clip(text, 5); got != want {
			t.Errorf("%q is clipped to %q, want %q", text, got, want)
		}
	}
	if got, want := strings.Join(safetext.Wrap("a bc d 証明 e too-long f", 5), "|"), "a bc|d|証明|e|too-long|f"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
