package doctor

import "strings"

// Flags are a container's flags, by name without the dashes.
type Flags map[string]string

// listFlags add to their value when repeated. Of any other flag the last value counts.
var listFlags = map[string]bool{"controllers": true, "feature-gates": true, "namespaces": true, "approve-signers": true}

// ParseFlags reads --name=value, --name value and --name from the arguments of a container in namespace.
func ParseFlags(args []string, namespace string) Flags {
	flags := Flags{}
	for i, arg := range args {
		flag, isFlag := strings.CutPrefix(arg, "--")
		if !isFlag {
			continue
		}
		name, value, joined := strings.Cut(flag, "=")
		switch {
		case joined:
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "--") && (listFlags[name] || !strings.HasPrefix(args[i+1], "-")):
			value = args[i+1]
		default:
			value = "true"
		}
		if earlier := flags[name]; earlier != "" && listFlags[name] {
			value = earlier + "," + value
		}
		flags[name] = strings.ReplaceAll(value, "$(POD_NAMESPACE)", namespace)
	}
	return flags
}

// List splits a flag's value at its commas.
func (f Flags) List(name string) []string {
	return strings.FieldsFunc(f[name], func(r rune) bool { return r == ',' || r == ' ' })
}
