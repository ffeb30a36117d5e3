package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/doctor/gather"
	"github.com/certlet/certlet/internal/doctor/render"
	"github.com/certlet/certlet/internal/safetext"
)

// Doctor's verdicts. Like every command, it exits with 1 when it could not run.
const (
	exitFailing   exitCode = 2
	exitPrevented exitCode = 3
)

func (a *app) doctorCommand() *cobra.Command {
	var migrate bool
	var output string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find out why a webhook's TLS is broken, or about to be",
		Long: `For every webhook, conversion CRD and APIService, compare the caBundle, the Secret and the
certificate that each pod serves, and give the cause and the fix of each fault. It works on any
cluster, with or without certlet, and changes nothing. Dry runs show whether certlet's admission
policies work.

Exit codes: 0 nothing is failing; 1 doctor could not run; 2 something is failing;
3 nothing is known to fail, but a check was refused or did not finish.`,
		Example: `  certlet doctor
  certlet doctor --migrate
  certlet doctor -o json | jq '.results[] | select(.status == "failing")'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "text" && output != "json" {
				return fmt.Errorf("--output is %q: use text or json", output)
			}
			examine, empty := a.diagnose, "The cluster has no webhook, conversion CRD or aggregated APIService."
			if migrate {
				examine, empty = a.planMigration, "Nothing would stop working or be deleted with cert-manager."
			}
			report, err := examine(cmd.Context())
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
	cmd.Flags().StringVarP(&output, "output", "o", "text", "output format: text or json")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) diagnose(ctx context.Context) (doctor.Report, error) {
	config, err := a.restConfig()
	if err != nil {
		return doctor.Report{}, err
	}
	cluster, err := gather.Cluster(ctx, config, time.Now())
	// The time is read again: a certificate issued meanwhile must not seem to be from the future.
	return doctor.Diagnose(cluster, time.Now()), err
}

func (a *app) planMigration(ctx context.Context) (doctor.Report, error) {
	config, err := a.restConfig()
	if err != nil {
		return doctor.Report{}, err
	}
	installation, err := gather.Installation(ctx, config)
	return doctor.Migration(installation), err
}

func verdict(report doctor.Report) error {
	switch {
	case report.Status == doctor.Failing:
		return exitFailing
	case report.Prevented():
		return exitPrevented
	}
	return nil
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// terminalWidth is zero for a pipe or a file.
func terminalWidth(w io.Writer) (width int) {
	if file, ok := w.(*os.File); ok {
		width, _, _ = term.GetSize(int(file.Fd()))
	}
	return max(width, 0)
}

func wantsColour(terminal bool, getenv func(string) string) bool {
	return terminal && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
}
