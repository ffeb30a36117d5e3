// Package cli is certlet's command line.
//
// Data goes to stdout and progress to stderr. A command returns its error,
// which Main prints as one line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/certlet/certlet/internal/version"
)

// app holds what every command shares.
type app struct {
	kubeconfig string
	context    string
}

// exitCode is the error of a command whose output has already said what is wrong.
type exitCode int

// Every command exits with 1 when it could not run. Doctor and status have these codes besides.
const (
	// exitFailing is for a cluster in which something is broken.
	exitFailing exitCode = 2
	// exitIncomplete is for output that lacks something, because a read was refused or failed.
	exitIncomplete exitCode = 3
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Main runs the command that args name, and returns the exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	// Libraries log what they also return. Only `run` wants a log.
	klog.SetLogger(logr.Discard())

	root := new(app).rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	explainUsage(root) // after SetOut: the completion command keeps the writer that it finds
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "certlet:", explain(err))
		return 1
	}
	return 0
}

func (a *app) rootCommand() *cobra.Command {
	var wantsVersion bool
	root := &cobra.Command{
		Use:           "certlet",
		Short:         "TLS for Kubernetes webhooks, CRD conversion and aggregated APIs",
		SilenceUsage:  true,
		SilenceErrors: true,
		// cobra's own --version has other words than `certlet version`.
		RunE: func(cmd *cobra.Command, args []string) error {
			if wantsVersion {
				return printVersion(cmd, args)
			}
			return cmd.Help()
		},
	}
	root.SetUsageFunc(printUsage)
	root.Flags().BoolVar(&wantsVersion, "version", false, "print certlet's version")
	root.PersistentFlags().StringVar(&a.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's own account)")
	root.PersistentFlags().StringVar(&a.context, "context", "", "kubeconfig context to use")
	root.AddCommand(
		a.runCommand(),
		a.installCommand(),
		a.uninstallCommand(),
		a.statusCommand(),
		a.doctorCommand(),
		a.renewCommand(),
		a.rotateCommand(),
		a.distrustCommand(),
		a.caCommand(),
		versionCommand(),
	)
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print certlet's version",
		Args:  cobra.NoArgs,
		RunE:  printVersion,
	}
}

func printVersion(cmd *cobra.Command, _ []string) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), "certlet", version.Describe())
	return err
}
