package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/certlet/certlet/internal/install"
)

func (a *app) uninstallCommand() *cobra.Command {
	var purge, dryRun, yes bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove certlet from the cluster",
		Long: `Remove the controller, its permissions and its admission policies. Secrets and
caBundles stay, so workloads keep their TLS until their certificates expire.

--purge also removes what certlet created: its CAs, the Certificates and Secrets
made for annotations, its ClusterTrustBundles, published ConfigMaps and records
of restarts, and its CRDs and namespace if nothing else is in them.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			installer, err := a.installer(cmd, timeout)
			if err != nil {
				return err
			}
			current, err := installer.Current(cmd.Context())
			if err != nil {
				return err
			}
			removal, err := installer.PlanRemoval(cmd.Context(), current, purge)
			if err != nil {
				return err
			}
			if err := showRemoval(cmd, removal); err != nil || dryRun || len(removal.Objects()) == 0 {
				return err
			}
			if !yes && !confirm(cmd, purge) {
				return errors.New("nothing was removed: answer y, or pass --yes")
			}
			return installer.Uninstall(cmd.Context(), current, purge)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&purge, "purge", false, "also remove what certlet created, its CAs included")
	flags.BoolVar(&dryRun, "dry-run", false, "list what would be removed and change nothing")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask")
	flags.DurationVar(&timeout, "timeout", defaultInstallTimeout, "how long to wait for the controller to stop")
	return cmd
}

func showRemoval(cmd *cobra.Command, removal *install.Removal) error {
	for _, object := range removal.Objects() {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), object); err != nil {
			return err
		}
	}
	for _, kept := range removal.Kept {
		cmd.PrintErrln("!", kept)
	}
	if len(removal.Objects()) == 0 {
		cmd.PrintErrln("✓ nothing to remove")
	}
	return nil
}

func confirm(cmd *cobra.Command, purge bool) bool {
	if purge {
		cmd.PrintErr("The keys of certlet's CAs cannot be recovered. ")
	}
	cmd.PrintErr("Remove the objects above? [y/N] ")
	// In the background, so that an interrupt ends the wait.
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no input is a no
		typed <- line
	}()
	var line string
	select {
	case line = <-typed:
	case <-cmd.Context().Done():
	}
	if !strings.HasSuffix(line, "\n") {
		cmd.PrintErrln()
	}
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}
