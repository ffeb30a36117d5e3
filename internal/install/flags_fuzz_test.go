package install

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The commands must find in a Deployment's arguments what the controller does, which reads them with pflag.
func FuzzParseFlagsAgreesWithPflag(f *testing.F) {
	f.Add("--mode=auto|--namespaces=a,b|--restarts")
	f.Add("--mode|auto|--restarts|-v|1|--mode|plugin")
	f.Add("--namespaces|a|--restarts=0|--namespaces=|--namespaces=b")
	f.Add(`--namespaces="a","b"`) // YAML keeps quotes that are inside a word
	f.Add("--namespaces=a,b\n\t") // and the line break after a block
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, "|")
		var (
			set        = pflag.NewFlagSet("run", pflag.ContinueOnError)
			modes      = set.StringArray("mode", []string{""}, "")
			namespaces = set.StringSlice("namespaces", nil, "")
			restarts   = set.Bool("restarts", false, "")
		)
		set.IntP("verbosity", "v", 0, "")
		set.SetOutput(io.Discard)
		invalid := func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }
		if set.Parse(args) != nil || set.NArg() > 0 || set.Changed("mode") && slices.ContainsFunc(*modes, invalid) || slices.ContainsFunc(*namespaces, invalid) {
			return // the controller does not start
		}
		if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(strings.TrimRight(arg, "\t\r\n "), "\n") }) {
			return // pflag drops all of a list but its first line
		}
		flags := ParseFlags(args, Name)
		gotRestarts, _ := strconv.ParseBool(flags["restarts"])
		if flags["mode"] != (*modes)[len(*modes)-1] || !slices.Equal(flags.List("namespaces"), *namespaces) || gotRestarts != *restarts {
			t.Errorf("%q is read as %q, and by pflag as the modes %q, the namespaces %q and restarts %t", args, flags, *modes, *namespaces, *restarts)
		}
	})
}
