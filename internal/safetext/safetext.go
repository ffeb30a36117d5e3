// Package safetext keeps text from the cluster inert wherever certlet prints it.
//
// Any tenant can choose a common name, an annotation or, through them, part of a condition's
// message. A terminal would act on an escape sequence in such text, and a spreadsheet on a formula.
package safetext

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Terminal gives text as one line, with Go's escapes in place of control characters, line breaks
// and the marks that reorder text. A second call changes nothing.
func Terminal(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// formulaStart also finds a formula after a comma or a semicolon: a spreadsheet whose locale has the
// other separator splits a line there, whatever the quotes say.
var formulaStart = regexp.MustCompile(`((?:^|[,;])[ "]*)([-+=@－＋＝＠])`)

// Spreadsheet is [Terminal] for a cell of a CSV file. It puts an apostrophe before whatever a
// spreadsheet would take for a formula.
func Spreadsheet(text string) string { return formulaStart.ReplaceAllString(Terminal(text), "$1'$2") }

// JSON writes value as indented JSON that is safe on a terminal and decodes to the exact text.
func JSON[T any](w io.Writer, value T) error {
	var encoded, out strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encoding JSON: %w", err)
	}
	// JSON lets DEL, the C1 controls and bidirectional marks through. They can only be inside
	// strings, where an escape means the same.
	out.Grow(encoded.Len())
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
