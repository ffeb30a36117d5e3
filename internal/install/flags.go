package install

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/mode"
)

const (
	// ResourceNamespaceFlag has the same name in cert-manager and in certlet.
	ResourceNamespaceFlag = "cluster-resource-namespace"
	// DefaultResourceNamespace is that flag's default in certlet, and in cert-manager's chart.
	DefaultResourceNamespace = "cert-manager"
	// OpenShiftFlag makes certlet serve the annotations of OpenShift's service CA.
	OpenShiftFlag = "openshift-annotations"
)

// Flags are a container's flags, by name without the dashes.
type Flags map[string]string

// listFlags add to their value when repeated. Of any other flag the last value counts.
var listFlags = map[string]bool{
	"namespaces": true, "approve-signers": true, mode.LeaseNamespacesFlag: true, // certlet's
	"controllers": true, "feature-gates": true, // cert-manager's
}

// FlagsOf returns the flags of the controller in certlet's Deployment, which may be nil or have sidecars.
func FlagsOf(d *appsv1.Deployment) Flags {
	if d == nil || len(d.Spec.Template.Spec.Containers) == 0 {
		return nil
	}
	containers := d.Spec.Template.Spec.Containers
	controller := max(slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == Name }), 0)
	return ParseFlags(containers[controller].Args, d.Namespace)
}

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

// List splits a flag's value at its commas. Like pflag, which reads it as a line of CSV, it drops
// the quotes around an item and a final line break.
func (f Flags) List(name string) []string {
	return strings.FieldsFunc(f[name], func(r rune) bool { return r == ',' || r == '"' || r <= ' ' })
}

// On reports whether a flag that is off by default, such as "restarts", is turned on.
func (f Flags) On(name string) bool {
	on, _ := strconv.ParseBool(f[name]) // anything unreadable is off
	return on
}

// ClusterResourceNamespace is where a certlet with these flags looks for the CA Secrets of ClusterIssuers.
func (f Flags) ClusterResourceNamespace() string {
	return cmp.Or(f[ResourceNamespaceFlag], DefaultResourceNamespace)
}

// LeaseNamespaces are where a certlet with these flags looks for cert-manager's Leases.
func (f Flags) LeaseNamespaces() []string {
	if _, set := f[mode.LeaseNamespacesFlag]; !set {
		return mode.DefaultOptions().LeaseNamespaces
	}
	return f.List(mode.LeaseNamespacesFlag)
}
