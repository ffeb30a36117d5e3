package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

// The other commands have pages of their own.
func TestReferenceNamesEveryFlag(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	root := new(app).rootCommand()
	for _, name := range []string{"renew", "rotate", "distrust", "ca request", "ca accept", "run"} {
		cmd, _, err := root.Find(strings.Fields(name))
		if err != nil {
			t.Fatal(err)
		}
		_, section, _ := strings.Cut(string(page), "\n## `certlet "+strings.Fields(name)[0]+"`\n")
		section, _, _ = strings.Cut(section, "\n## ")
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !strings.Contains(section, "`--"+flag.Name+"`") {
				t.Errorf("the section on certlet %s does not name --%s", name, flag.Name)
			}
		})
	}
}
