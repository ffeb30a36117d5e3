// Package install puts certlet into a cluster and takes it out again.
//
// [Render] turns the embedded manifests and the user's [Options] into objects.
// An [Installer] applies them, and finds them again by their labels.
package install

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/version"
)

// Name is the name of certlet's namespace, Deployment, ServiceAccount and Lease.
const Name = "certlet"

// The flags of `certlet run` that the rest of an install must agree with.
const (
	modeFlag       = "--mode="
	namespacesFlag = "--namespaces="
	skipCRDsFlag   = "--install-crds=false"
	restartsFlag   = "--restarts"
)

// Options are the user's choices. Start from [DefaultOptions] or [Installer.Current].
type Options struct {
	// Mode, if empty, is chosen by looking for cert-manager.
	Mode  mode.Mode
	Image string
	// Namespaces, unless empty, are the only ones served, besides certlet's own.
	Namespaces []string
	// Approver is cert-manager's ServiceAccount, as NAMESPACE/NAME.
	Approver string
	// InstallCRDs and AdoptCRDs are about cert-manager's CRDs; see [ApplyCRDs].
	InstallCRDs, AdoptCRDs bool
	// Restarts lets the controller roll the workloads that ask for it.
	Restarts bool
	// RunArgs are further arguments of `certlet run`.
	RunArgs []string
}

// DefaultOptions are those of a first install with no flags.
func DefaultOptions() Options {
	return Options{Image: version.Image(), Approver: "cert-manager/cert-manager", InstallCRDs: true}
}

// Validate refuses options that would give a broken install.
func (o Options) Validate() error {
	if o.Image == "" || strings.ContainsFunc(o.Image, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("--image: got %q, want a name such as registry.example.com/%s", o.Image, version.Image())
	}
	for _, namespace := range o.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--namespaces: got %q, want a namespace's name", namespace)
		}
	}
	namespace, name, _ := strings.Cut(o.Approver, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("--cert-manager-service-account: got %q, want NAMESPACE/NAME", o.Approver)
	}
	return nil
}

// roleNamespaces returns the namespaces that get Roles; none if the install is cluster-wide.
func (o Options) roleNamespaces() []string {
	if len(o.Namespaces) == 0 {
		return nil
	}
	// The CA Secrets of cluster issuers are in certlet's own namespace.
	return slices.Compact(slices.Sorted(slices.Values(append([]string{Name}, o.Namespaces...))))
}

// args returns the container's arguments.
func (o Options) args() []string {
	args := []string{"run", modeFlag + o.Mode.String()}
	if served := o.roleNamespaces(); served != nil {
		args = append(args, namespacesFlag+strings.Join(served, ","))
	}
	if !o.InstallCRDs {
		args = append(args, skipCRDsFlag)
	}
	if o.Restarts {
		args = append(args, restartsFlag)
	}
	return append(args, o.RunArgs...)
}

// recall restores the options from the container's arguments, except for the mode.
func (o *Options) recall(args []string) {
	for i, arg := range args {
		switch {
		case i == 0 && arg == "run", strings.HasPrefix(arg, modeFlag):
		case strings.HasPrefix(arg, namespacesFlag):
			o.Namespaces = ParseFlags([]string{arg}, Name).List("namespaces")
		case arg == skipCRDsFlag:
			o.InstallCRDs = false
		case arg == restartsFlag:
			o.Restarts = true
		case strings.HasPrefix(arg, restartsFlag+"="): // from an edit by hand
			o.Restarts, _ = strconv.ParseBool(strings.TrimPrefix(arg, restartsFlag+"=")) // anything unreadable is off
		default:
			o.RunArgs = append(o.RunArgs, arg)
		}
	}
}

// LimitingPolicies names the admission policies that limit the account of a controller with these flags.
func LimitingPolicies(flags Flags) []string {
	policies := []string{"certlet-targets", "certlet-account"}
	if flags.On("restarts") {
		policies = append(policies, restartPolicy)
	}
	return policies
}
