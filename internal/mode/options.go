// Package mode decides which of cert-manager's jobs certlet does in this
// cluster, and changes its mind when cert-manager comes or goes.
//
// There are two jobs. Standalone, certlet issues Certificates; otherwise
// cert-manager does and certlet is only an external issuer. Injecting, certlet
// serves the cert-manager.io/inject-* annotations; otherwise cainjector does.
// [Detect] looks once, and a [Monitor] keeps looking.
package mode

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Mode says who issues Certificates. It is a command-line flag value.
type Mode string

const (
	// Auto is Plugin while cert-manager is in the cluster, and else Standalone.
	Auto Mode = "auto"
	// Standalone issues Certificates whether or not cert-manager is there.
	Standalone Mode = "standalone"
	// Plugin leaves Certificates to cert-manager and only signs its requests.
	Plugin Mode = "plugin"
)

// String returns the mode as it is written on the command line.
func (m Mode) String() string { return string(m) }

// Type names the flag's value in help text.
func (Mode) Type() string { return "mode" }

// Set parses a mode.
func (m *Mode) Set(value string) error {
	return choose(m, value, [...]Mode{Auto, Standalone, Plugin})
}

// Inject says who serves the cert-manager.io/inject-* annotations. It is a
// command-line flag value.
type Inject string

const (
	// InjectAuto leaves the annotations to cainjector while its Lease is live.
	InjectAuto Inject = "auto"
	// InjectAlways serves them whether or not cainjector runs.
	InjectAlways Inject = "always"
	// InjectNever ignores them.
	InjectNever Inject = "never"
)

// String returns the choice as it is written on the command line.
func (i Inject) String() string { return string(i) }

// Type names the flag's value in help text.
func (Inject) Type() string { return "when" }

// Set parses a choice.
func (i *Inject) Set(value string) error {
	return choose(i, value, [...]Inject{InjectAuto, InjectAlways, InjectNever})
}

func choose[T ~string](into *T, value string, choices [3]T) error {
	if !slices.Contains(choices[:], T(value)) {
		return fmt.Errorf("got %q, want %s, %s or %s", value, choices[0], choices[1], choices[2])
	}
	*into = T(value)
	return nil
}

// LeaseNamespacesFlag is the flag of `certlet run` that sets [Options.LeaseNamespaces].
const LeaseNamespacesFlag = "cert-manager-lease-namespaces"

// Options are the user's choices. Start from [DefaultOptions].
type Options struct {
	Mode   Mode
	Inject Inject

	// TakeoverDelay is how long cert-manager must have been gone before Auto
	// takes over, so that an upgrade or a sync does not make two signers.
	TakeoverDelay time.Duration

	// LeaseNamespaces are the only namespaces in which cert-manager's Leases
	// count: a tenant can write a Lease of any name in their own.
	LeaseNamespaces []string
}

// DefaultOptions suit a cert-manager installed with its chart's defaults.
func DefaultOptions() Options {
	return Options{
		Mode:            Auto,
		Inject:          InjectAuto,
		TakeoverDelay:   2 * time.Minute,
		LeaseNamespaces: []string{"kube-system", "cert-manager"},
	}
}

// Validate names the flag that is wrong, if one is.
func (o Options) Validate() error {
	if err := o.Mode.Set(o.Mode.String()); err != nil {
		return fmt.Errorf("--mode: %w", err)
	}
	if err := o.Inject.Set(o.Inject.String()); err != nil {
		return fmt.Errorf("--inject: %w", err)
	}
	if o.TakeoverDelay < 0 {
		return fmt.Errorf("--takeover-delay: got %s, want zero or more", o.TakeoverDelay)
	}
	for _, namespace := range o.LeaseNamespaces {
		// To a client the empty name means every namespace, the tenants' too.
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--cert-manager-lease-namespaces: got %q, want a namespace's name", namespace)
		}
	}
	return nil
}
