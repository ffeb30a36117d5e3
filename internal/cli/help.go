package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// helpWidth is that of the narrowest common terminal. The texts of the commands are wrapped to it by hand.
const helpWidth = 80

// printUsage is cobra's usage with the flags' descriptions wrapped. cobra's own way to that is a
// template, which would keep the linker from dropping megabytes of unused methods.
func printUsage(cmd *cobra.Command) error {
	var usage strings.Builder
	section := func(heading, body string) {
		if body = strings.TrimRight(body, " \n"); body != "" {
			fmt.Fprintf(&usage, "\n%s:\n%s\n", heading, body)
		}
	}
	flags := func(set *pflag.FlagSet) string {
		var trimmed strings.Builder
		for line := range strings.Lines(set.FlagUsagesWrapped(helpWidth)) {
			trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
		}
		return trimmed.String()
	}

	line, commands := cmd.UseLine(), ""
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() || sub.Name() == "help" {
			line = cmd.CommandPath() + " COMMAND"
			commands += fmt.Sprintf("  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
		}
	}
	section("Usage", "  "+line)
	section("Examples", cmd.Example)
	section("Available Commands", commands)
	section("Flags", flags(cmd.LocalFlags()))
	section("Global Flags", flags(cmd.InheritedFlags()))
	if commands != "" {
		fmt.Fprintf(&usage, "\nUse \"%s --help\" for more about a command.\n", line)
	}
	_, err := io.WriteString(cmd.OutOrStderr(), strings.TrimPrefix(usage.String(), "\n"))
	return err
}
