package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/await"
)

// This file is what happens once a command has stored its request.

const (
	// defaultWaitTimeout is twice as long as a distrust takes with the default settings, if something is stuck.
	defaultWaitTimeout = 30 * time.Minute
	// reactionTime is how long a controller that cannot be found gets to show itself by acting.
	reactionTime = 3 * time.Second
)

// waitHelp ends the help of each command that has --wait.
const waitHelp = `The command returns once it has asked. With --wait it shows each step, and exits
with 0 only when the work has ended with nobody left behind. Neither Ctrl-C nor
--timeout stops the work.`

// waitFlags are --wait and --timeout.
type waitFlags struct {
	wait    bool
	timeout time.Duration
}

func (w *waitFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.wait, "wait", false, "show each step, and wait until the work has ended")
	cmd.Flags().DurationVar(&w.timeout, "timeout", defaultWaitTimeout, "how long --wait waits, or 0 for no limit")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case w.timeout < 0:
			return withHelpHint(cmd, errors.New("--timeout must not be negative"))
		case cmd.Flags().Changed("timeout") && !cmd.Flags().Changed("wait"):
			return withHelpHint(cmd, errors.New("--timeout needs --wait"))
		default:
			return nil
		}
	}
}

// request is what a command has stored in the cluster.
type request struct {
	jobs []await.Job
	// watch is a command that shows the work, or empty.
	watch string
	// absence says why no controller may act on the jobs, and is nil if one is sure to.
	absence func(context.Context) *absence
}

// follow warns if no controller is there for a request, and waits if asked to.
func (w waitFlags) follow(cmd *cobra.Command, c client.Reader, r request) error {
	ctx, out := cmd.Context(), cmd.ErrOrStderr()
	options := await.Options{Reader: c, Progress: out, Width: terminalWidth(out), Timeout: w.timeout}
	// The time that it takes to look for a controller counts as time for that controller to act.
	reactBy := time.Now().Add(reactionTime)
	switch missing := r.absence(ctx); {
	case missing != nil && !await.TakenUp(ctx, c, time.Until(reactBy), r.jobs...) && ctx.Err() == nil:
		say(cmd, missing.warning())
		if missing.certain {
			options.NoController = missing.clause
		}
	case !w.wait && r.watch != "":
		sayCommand(cmd, "Follow it with:", r.watch)
	}
	if !w.wait {
		return nil
	}
	return await.Follow(ctx, options, r.jobs...)
}
