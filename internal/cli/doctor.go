package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/doctor/gather"
	"github.com/certlet/certlet/internal/doctor/render"
	"github.com/certlet/certlet/internal/safetext"
)

func (a *app) doctorCommand() *cobra.Command {
	var migrate bool
	var output, namespace string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find out why TLS is broken, or about to be",
		Long: `Check that certlet is running, and give the cause and the fix of each fault:

  - For every webhook, conversion CRD and APIService, compare the caBundle, the
    Secret and the certificate that each pod serves.
  - Find Certificates, issuers and imports that are not Ready, Secrets in use
    that nothing renews, and ConfigMaps that lack a root.
  - Find pods that are older than the TLS material that they mount, and servers
    that a distrust cuts off.
  - Show by dry runs whether certlet's admission policies work.

Doctor works on any cluster, with or without certlet, and changes nothing.

Exit codes: 0 nothing is failing; 1 doctor could not run; 2 something is
failing; 3 nothing is known to fail, but a check was refused or did not finish.`,
		Example: `  certlet doctor
  certlet doctor -n shop
  certlet doctor --migrate
  certlet doctor -o json | jq '.results[] | select(.status == "failing")'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "text" && output != "json" {
				return fmt.Errorf("--output is %q: use text or json", output)
			}
			if cmd.Flags().Changed("namespace") && len(validation.IsDNS1123Label(namespace)) > 0 {
				return fmt.Errorf("--namespace is %q: give a namespace's name, or leave the flag out for the whole cluster", namespace)
			}
			examine, empty := a.diagnose, "The cluster has no webhook, conversion CRD or aggregated APIService."
			switch {
			case migrate:
				examine, empty = a.planMigration, "Nothing would stop working or be deleted."
			case namespace != "":
				empty = "No fault was found in the namespace " + namespace + "."
			}
			report, err := examine(cmd.Context(), namespace)
			if err != nil {
				return err
			}
			if out := cmd.OutOrStdout(); output == "json" {
				err = safetext.JSON(out, report)
			} else {
				err = render.Text(out, report, render.Style{Colour: wantsColour(isTerminal(out), os.Getenv), Width: terminalWidth(out), Empty: empty})
			}
			if err != nil {
				return err
			}
			return verdict(report)
		},
	}
	cmd.Flags().BoolVar(&migrate, "migrate", false, "list what removing cert-manager would break or delete")
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "check only this namespace (default: all)")
	cmd.Flags().StringVarP(&output, "output", "o", "text", "output format: text or json")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) diagnose(ctx context.Context, namespace string) (doctor.Report, error) {
	config, err := a.restConfig()
	if err != nil {
		return doctor.Report{}, err
	}
	cluster, err := gather.Cluster(ctx, config, namespace, time.Now())
	// The time is read again: a certificate issued meanwhile must not seem to be from the future.
	return doctor.Diagnose(cluster, time.Now()), err
}

func (a *app) planMigration(ctx context.Context, namespace string) (doctor.Report, error) {
	config, err := a.restConfig()
	if err != nil {
		return doctor.Report{}, err
	}
	installation, err := gather.Installation(ctx, config)
	return doctor.Migration(installation).Within(namespace), err
}

func verdict(report doctor.Report) error {
	switch {
	case report.Status == doctor.Failing:
		return exitFailing
	case report.Prevented():
		return exitIncomplete
	}
	return nil
}
