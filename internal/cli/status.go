package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/inventory/gather"
	"github.com/certlet/certlet/internal/inventory/render"
	"github.com/certlet/certlet/internal/safetext"
)

var statusFormats = []string{"text", "json", "csv"}

func (a *app) statusCommand() *cobra.Command {
	var options gather.Options
	var output string
	var all bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List issuers and certificates, and show how rotations stand",
		Long: `Show each issuer and certificate: when it ends, when it renews and who reads it.
For a rotation, show its step, its deadline and whom it waits for. The default
is one screen, the most urgent first; JSON and CSV are the complete inventory.
It works on any cluster, with or without certlet, and changes nothing.

Exit codes: 0 everything was read; 1 nothing could be read;
3 something could not be read, and the output says what.`,
		Example: `  certlet status
  certlet status -n shop --all
  certlet status -o csv > certificates.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains(statusFormats, output) {
				return fmt.Errorf("--output is %q: use text, json or csv", output)
			}
			if options.Namespace != "" && len(validation.IsDNS1123Label(options.Namespace)) > 0 {
				return fmt.Errorf("--namespace is %q, which is not the name of a namespace", options.Namespace)
			}
			if cmd.Flags().Changed("cluster-resource-namespace") && len(validation.IsDNS1123Label(options.ClusterResourceNamespace)) > 0 {
				return fmt.Errorf("--cluster-resource-namespace is %q, which is not the name of a namespace", options.ClusterResourceNamespace)
			}
			config, err := a.restConfig()
			if err != nil {
				return err
			}
			facts, err := gather.Facts(cmd.Context(), config, options, time.Now())
			if err != nil {
				return err
			}
			return printInventory(cmd.OutOrStdout(), cmd.ErrOrStderr(), inventory.Build(facts, time.Now()), output, all)
		},
	}
	f := cmd.Flags()
	f.StringVarP(&options.Namespace, "namespace", "n", "", "show one namespace and the cluster issuers (default: all)")
	f.StringVarP(&output, "output", "o", "text", "output format: text, json or csv")
	f.BoolVar(&all, "all", false, "print every entry in full, not one screen")
	f.StringVar(&options.ClusterResourceNamespace, "cluster-resource-namespace", "", "namespace of the CA Secrets of ClusterIssuers (default: as certlet is set, or cert-manager)")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(statusFormats, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func printInventory(stdout, stderr io.Writer, inv inventory.Inventory, output string, all bool) (err error) {
	switch output {
	case "json":
		err = safetext.JSON(stdout, inv)
	case "csv":
		err = render.CSV(stdout, inv)
	default:
		err = render.Text(stdout, inv, render.Style{All: all, Colour: wantsColour(isTerminal(stdout), os.Getenv), Width: terminalWidth(stdout)})
	}
	if err != nil || len(inv.Unread) == 0 {
		return err
	}
	if output != "text" {
		for _, sentence := range render.Gaps(inv) {
			_, _ = fmt.Fprintln(stderr, safetext.Terminal(sentence))
		}
	}
	return exitIncomplete
}
