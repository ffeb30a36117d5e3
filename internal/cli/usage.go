package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// explainUsage makes every mistake on the command line say what was wanted, and where to read more.
// cobra's own messages call a stray argument an unknown command.
func explainUsage(root *cobra.Command) {
	root.SetFlagErrorFunc(withHelpHint)
	root.InitDefaultCompletionCmd()
	explainArguments(root)
}

func explainArguments(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		switch check := cmd.Args; {
		case cmd.HasSubCommands():
			// By default `certlet completion` with no known shell prints its help and
			// succeeds, and that help may be redirected into the user's shell profile.
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, wantSubcommand
			explainArguments(cmd)
		case check != nil:
			cmd.Args = func(cmd *cobra.Command, args []string) error {
				if check(cmd, args) == nil {
					return nil
				}
				wanted := "no arguments"
				if operands := strings.Fields(cmd.Use)[1:]; len(operands) > 0 {
					wanted = "one " + strings.Join(operands, " and one ")
				}
				return wrongArguments(cmd, wanted, args)
			}
		}
	}
}

func wantSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return wrongArguments(cmd, "one of "+strings.Join(names, ", "), args)
}

func wrongArguments(cmd *cobra.Command, wanted string, args []string) error {
	got := "none"
	if len(args) > 0 {
		got = strings.Trim(fmt.Sprintf("%q", args), "[]")
	}
	return withHelpHint(cmd, fmt.Errorf("%s takes %s, but got %s", cmd.Name(), wanted, got))
}

func withHelpHint(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
}
