package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/certlet/certlet/internal/safetext"
)

// This file is how commands print to a terminal.

// say prints a paragraph of progress. It ignores an error, since the request is stored either way.
func say(cmd *cobra.Command, text string) {
	out := cmd.ErrOrStderr()
	_, _ = fmt.Fprintln(out, strings.Join(safetext.Wrap(safetext.Terminal(text), terminalWidth(out)), "\n"))
}

// sayCommand puts a command on a line of its own, unwrapped, so that it can be pasted.
func sayCommand(cmd *cobra.Command, text, command string) {
	say(cmd, text)
	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), " ", safetext.Terminal(command))
}

// explain turns an error into one line that says what to do. The error may quote
// the cluster, so it is made safe for a terminal.
func explain(err error) string {
	text := err.Error()
	var unreachable *url.Error
	switch {
	case errors.As(err, &unreachable):
		server := unreachable.URL
		if u, err := url.Parse(server); err == nil {
			server = u.Host
		}
		text = fmt.Sprintf("cannot reach the cluster at %s (%v): check the kubeconfig and the network", server, unreachable.Err)
	case apierrors.IsUnauthorized(err):
		text = "the cluster rejects the kubeconfig's credentials: log in again"
	case apierrors.IsForbidden(err):
		text += ": use an account that has this right"
	case meta.IsNoMatchError(err):
		text += ": run `certlet install` first"
	}
	return safetext.Terminal(strings.Join(strings.Fields(text), " "))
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
