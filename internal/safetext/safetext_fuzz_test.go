package safetext_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/certlet/certlet/internal/safetext"
)

func FuzzTextIsInert(f *testing.F) {
	for _, seed := range []string{"plain", "\x1b[2J\r\n\u009b\u202e\U000e0001", "\xff\xc2", `=1,,"+2; ＠3`, "\t-1,\u00a0=2"} {
		f.Add(seed)
	}
	printable := func(text string) bool {
		return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	}
	f.Fuzz(func(t *testing.T, text string) {
		line := safetext.Terminal(text)
		if !printable(line) || safetext.Terminal(line) != line || printable(text) && line != text {
			t.Errorf("for a terminal, %q becomes %q", text, line)
		}
		for cell := range strings.FieldsFuncSeq(safetext.Spreadsheet(text), func(r rune) bool { return r == ',' || r == ';' }) {
			if !printable(cell) || strings.IndexAny(strings.TrimLeft(cell, ` "`), "-+=@－＋＝＠") == 0 {
				t.Errorf("for a spreadsheet, %q has the cell %q", text, cell)
			}
		}
		var encoded strings.Builder
		if err := safetext.JSON(&encoded, text); err != nil {
			t.Fatal(err)
		}
		var decoded string
		err := json.Unmarshal([]byte(encoded.String()), &decoded)
		if err != nil || utf8.ValidString(text) && decoded != text || !printable(strings.TrimSuffix(encoded.String(), "\n")) {
			t.Errorf("as JSON, %q becomes %q: %v", text, encoded.String(), err)
		}
	})
}

func FuzzTextFits(f *testing.F) {
	f.Add("a few words, and averyveryverylongone", uint8(10))
	f.Add("証明書 の e\u0301\u0301 期限", uint8(4))
	f.Fuzz(func(t *testing.T, raw string, width uint8) {
		text, columns := safetext.Terminal(raw), 1+int(width)
		clipped := safetext.Clip(text, columns)
		if safetext.Width(clipped) > columns || clipped != text && (safetext.Width(text) <= columns || !strings.HasPrefix(text, strings.TrimSuffix(clipped, "…"))) {
			t.Errorf("in %d columns, %q is clipped to %q", columns, text, clipped)
		}
		lines := safetext.Wrap(text, columns)
		needlesslyLong := func(line string) bool { return safetext.Width(line) > columns && strings.Contains(line, " ") }
		if slices.ContainsFunc(lines, needlesslyLong) || !slices.Equal(strings.Fields(strings.Join(lines, " ")), strings.Fields(text)) {
			t.Errorf("in %d columns, %q is wrapped to %q", columns, text, lines)
		}
	})
}
