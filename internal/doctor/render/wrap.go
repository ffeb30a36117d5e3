package render

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// trailingCommand finds the command with which many fixes end.
var trailingCommand = regexp.MustCompile(`(?:^|: )((?:kubectl|openssl|certlet (?:install|renew|run|status)) .*)$`)

// wrap breaks text at spaces into lines of at most width characters. A word that is longer gets a
// line to itself. A width of zero or less means no limit.
func wrap(text string, width int) []string {
	if width <= 0 {
		return []string{text}
	}
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// wrapFix is wrap for text that may end in a command. The command starts a line, and can still be
// pasted into a shell.
func wrapFix(text string, width int) []string {
	at := trailingCommand.FindStringSubmatchIndex(text)
	if at == nil || width <= 0 {
		return wrap(text, width)
	}
	prose, command := wrap(text[:at[2]], width), text[at[2]:]
	// A backslash between quotes would become part of the argument.
	if utf8.RuneCountInString(command) <= width || strings.Contains(command, "'") {
		return append(prose, command)
	}
	const continuation = ` \`
	lines := wrap(command, width-len(continuation))
	for i := range len(lines) - 1 {
		lines[i] += continuation
	}
	return append(prose, lines...)
}
