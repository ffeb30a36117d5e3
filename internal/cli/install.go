package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/manager"
)

const defaultInstallTimeout = 3 * time.Minute

func (a *app) installCommand() *cobra.Command {
	given := install.DefaultOptions()
	var wait, dryRun bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "install [flags] [-- flags of `certlet run`]",
		Short: "Install or upgrade certlet in the cluster",
		Long: `Apply what this cluster needs, and remove what is left over from an earlier
install.

Run it again to upgrade. The image and the mode are then chosen anew; every
other setting stays until it is given again.`,
		Example: `  certlet install --image registry.example.com/certlet:v1.0.0
  certlet install --namespaces shop,billing -- --openshift-annotations
  certlet install --restarts -- --concurrent-restarts 10`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return errors.New("install takes no arguments; flags for the controller go after --")
			}
			given.RunArgs = args
			if err := cmp.Or(given.Validate(), a.checkRunArgs(args)); err != nil {
				return err
			}
			installer, err := a.installer(cmd, timeout)
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			current, err := installer.Current(ctx)
			if err != nil {
				return err
			}
			plan, err := installer.Plan(ctx, carryOver(current, given, cmd.Flags()))
			if err != nil {
				return err
			}
			if dryRun {
				return installer.DryRun(ctx, plan, cmd.OutOrStdout())
			}
			return installer.Apply(ctx, plan, wait)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&given.Image, "image", given.Image, "the controller's image")
	flags.Var(&given.Mode, "mode", "auto, standalone or plugin (default: plugin where cert-manager is, else auto)")
	flags.StringSliceVar(&given.Namespaces, "namespaces", nil, "serve only these namespaces, with Roles in place of cluster-wide access to Secrets")
	flags.StringVar(&given.Approver, "cert-manager-service-account", given.Approver, "NAMESPACE/NAME of the account that cert-manager approves requests with")
	flags.BoolVar(&given.InstallCRDs, "install-crds", given.InstallCRDs, "apply cert-manager's CRDs where cert-manager is absent")
	flags.BoolVar(&given.AdoptCRDs, "adopt-crds", false, "take over the CRDs that a removed cert-manager left")
	flags.BoolVar(&given.Restarts, "restarts", false, "let certlet roll the workloads that have certlet.dev/restart when their TLS material changes")
	flags.BoolVar(&wait, "wait", true, "wait until the controller is running")
	flags.DurationVar(&timeout, "timeout", defaultInstallTimeout, "how long to wait")
	flags.BoolVar(&dryRun, "dry-run", false, "print the manifests and change nothing")
	return cmd
}

// checkRunArgs refuses now what would later keep the pod from starting, or set
// it at odds with the rest of the install.
func (a *app) checkRunArgs(args []string) error {
	options := manager.DefaultOptions()
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	addRunFlags(flags, &options)
	flags.AddFlagSet(a.runCommand().Flags())
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("after --: %w; see `certlet run --help`", err)
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("after --: got %q, want flags of `certlet run`", flags.Arg(0))
	}
	for _, name := range []string{"mode", "namespaces", "install-crds", "adopt-crds", "restarts"} {
		if flags.Changed(name) {
			return fmt.Errorf("--%s also decides what is installed: give it before --", name)
		}
	}
	for _, name := range []string{"once", "controller-namespace", "health-probe-bind-address"} {
		if flags.Changed(name) {
			return fmt.Errorf("--%s cannot be changed in the Deployment: leave it out", name)
		}
	}
	options.Namespace = install.Name
	_, err := newLogger(io.Discard, flags.Lookup("log-format").Value.String(), 0)
	return cmp.Or(err, options.Validate())
}

func (a *app) installer(cmd *cobra.Command, timeout time.Duration) (*install.Installer, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	return install.New(config, timeout, cmd.ErrOrStderr())
}

// carryOver fills in what the user did not give from the current install. An
// upgrade that forgot --namespaces would otherwise open every Secret to certlet.
func carryOver(current, given install.Options, flags *pflag.FlagSet) install.Options {
	if !flags.Changed("namespaces") {
		given.Namespaces = current.Namespaces
	}
	if !flags.Changed("cert-manager-service-account") {
		given.Approver = current.Approver
	}
	if !flags.Changed("install-crds") {
		given.InstallCRDs = current.InstallCRDs
	}
	if !flags.Changed("restarts") {
		given.Restarts = current.Restarts
	}
	if flags.ArgsLenAtDash() < 0 {
		given.RunArgs = current.RunArgs
	}
	return given
}
