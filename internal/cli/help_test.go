package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/certlet/certlet/internal/safetext"
)

func TestEveryHelpFitsTheTerminal(t *testing.T) {
	var check func(path []string, cmd *cobra.Command)
	check = func(path []string, cmd *cobra.Command) {
		var help strings.Builder
		if code := Main(t.Context(), append(path, "--help"), nil, &help, &help); code != 0 || !strings.Contains(help.String(), "Usage:") {
			t.Errorf("%s: exit code %d and %s", cmd.CommandPath(), code, &help)
		}
		for line := range strings.SplitSeq(help.String(), "\n") {
			if safetext.Width(line) > helpWidth {
				t.Errorf("%s: this line is too wide: %s", cmd.CommandPath(), line)
			}
		}
		for _, sub := range cmd.Commands() {
			check(append(strings.Fields(cmd.CommandPath())[1:], sub.Name()), sub)
		}
	}
	check(nil, new(app).rootCommand())
}
