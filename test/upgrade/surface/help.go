package surface

import (
	"regexp"
	"slices"
	"strings"
)

// flagLine matches "  -o, --output string   output format". A flag's value follows
// it after one space, and its description after several.
var flagLine = regexp.MustCompile(`^ +(?:(-\w), )?(--[\w-]+)( \S)?`)

// AddCommands adds a command, its flags and, in turn, its subcommands. help
// returns what a command such as ["certlet", "run"] prints for --help.
func (f Facts) AddCommands(help func(command []string) string, command ...string) {
	name, text := strings.Join(command, " "), help(command)
	f.add("%s is a command", name)
	for _, line := range slices.Concat(section(text, "Flags:"), section(text, "Global Flags:")) {
		match := flagLine.FindStringSubmatch(line)
		if match == nil {
			continue // a description goes on
		}
		shorthand, flag, value := match[1], match[2], match[3]
		if value == "" {
			f.add("%s %s is a switch", name, flag)
		} else {
			f.add("%s %s takes a value", name, flag)
		}
		if shorthand != "" {
			f.add("%s %s has the shorthand %s", name, flag, shorthand)
		}
	}
	for _, line := range section(text, "Available Commands:") {
		f.AddCommands(help, append(slices.Clip(command), strings.Fields(line)[0])...)
	}
}

// section returns the lines between a heading and the next empty line.
func section(text, heading string) []string {
	_, rest, _ := strings.Cut(text, "\n"+heading+"\n")
	body, _, _ := strings.Cut(rest, "\n\n")
	return slices.Collect(strings.Lines(body))
}
