package render

import (
	"regexp"
	"strings"

	"github.com/certlet/certlet/internal/safetext"
)

// trailingCommand finds the command with which many fixes end.
var trailingCommand = regexp.MustCompile(`(?:^|: )((?:kubectl|openssl|certlet (?:install|renew|run|status)) .*)$`)

// wrapFix is safetext.Wrap for text that may end in a command. The command starts a line, and can still be
// pasted into a shell.
func wrapFix(text string, width int) []string {
	at := trailingCommand.FindStringSubmatchIndex(text)
	if at == nil || width <= 0 {
		return safetext.Wrap(text, width)
	}
	prose, command := safetext.Wrap(text[:at[2]], width), text[at[2]:]
	// A backslash between quotes would become part of the argument.
	if safetext.Width(command) <= width || strings.Contains(command, "'") {
		return append(prose, command)
	}
	const continuation = ` \`
	lines := safetext.Wrap(command, width-len(continuation))
	for i := range len(lines) - 1 {
		lines[i] += continuation
	}
	return append(prose, lines...)
}
