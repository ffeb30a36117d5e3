package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/progress"
)

// answerTimeout is how long the controller gets to show what a `ca` command has asked of it.
// One that cannot be found gets only absentControllerTimeout.
const answerTimeout, absentControllerTimeout = time.Minute, 10 * time.Second

func (a *app) caCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ca",
		Short: "Put a certlet issuer under an offline root",
		Long: `Put a certlet issuer under an offline root. "request" prints a CSR for the
root's keepers to sign, and "accept" takes their answer. The key is made by the
controller and never leaves the cluster. The present CA signs until then.`,
	}
	var namespace string
	cmd.PersistentFlags().StringVarP(&namespace, "namespace", "n", "", issuerNamespaceUsage)
	cmd.AddCommand(a.caRequestCommand(&namespace), a.caAcceptCommand(&namespace))
	return cmd
}

func (a *app) caRequestCommand(namespace *string) *cobra.Command {
	var newKey bool
	cmd := &cobra.Command{
		Use:   "request ISSUER",
		Short: "Make a CA's key in the cluster, and print its CSR",
		Long: `Make a key in the cluster, and print the CSR for its CA certificate, with path
length 0. ISSUER is as for rotate. Until the answer signs, running this again
prints the same CSR.`,
		Example: "  certlet ca request default > certlet.csr",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			issuer, err := requestCA(cmd.Context(), c, a.namespaceOr(*namespace), args[0], newKey)
			if err != nil {
				return err
			}
			if _, err := cmd.OutOrStdout().Write(issuer.GetStatus().Request.CSR); err != nil {
				return err
			}
			sayCommand(cmd, "Have this signed, put the root's certificate after the answer, and run:", "certlet ca accept "+argumentFor(issuer)+" FILE")
			return nil
		},
	}
	cmd.Flags().BoolVar(&newKey, "new-key", false, "void the request that is waiting for its answer, and make another")
	return cmd
}

// requestCA returns the issuer with a request in its status.
func requestCA(ctx context.Context, c client.Client, namespace, arg string, newKey bool) (issuer authority.Issuer, err error) {
	if arg == certletv1.DefaultIssuerName {
		if _, absent := findIssuer(ctx, c, namespace, arg, toSupply); absent != nil {
			// This is its first use. Any other fault shows again below.
			_ = c.Create(ctx, authority.NewDefault())
		}
	}
	var id string
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if issuer, err = findIssuer(ctx, c, namespace, arg, toSupply); err != nil {
			return err
		}
		if waiting := issuer.GetStatus().Request; waiting != nil && !newKey {
			id = waiting.ID
			return nil
		}
		id = rand.Text()
		return annotate(ctx, c, issuer, map[string]string{certletv1.CARequestAnnotation: id})
	})
	if err != nil {
		return nil, err
	}
	return issuer, awaitStatus(ctx, c, issuer, "made a key", func(status *certletv1.IssuerStatus) bool {
		return status.Request != nil && status.Request.ID == id
	})
}

// awaitStatus keeps issuer up to date until done holds. what completes "certlet has not". It
// gives up early if the issuer stays as it is, and no controller is there to change it.
func awaitStatus(ctx context.Context, c client.Client, issuer authority.Issuer, what string, done func(*certletv1.IssuerStatus) bool) error {
	asked := issuer.GetResourceVersion()
	poll := func(timeout time.Duration) error {
		return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
			*issuer.GetStatus() = certletv1.IssuerStatus{} // the decoder keeps fields that have gone
			err := c.Get(ctx, client.ObjectKeyFromObject(issuer), issuer)
			return err == nil && done(issuer.GetStatus()), err
		})
	}
	err := poll(absentControllerTimeout)
	if !wait.Interrupted(err) {
		return err
	}
	why := "see the conditions of " + authority.Describe(issuer)
	missing := certletAbsence(ctx, c, issuer.GetNamespace())
	if missing != nil && issuer.GetResourceVersion() == asked {
		why = missing.clause
	}
	if missing == nil || !missing.certain || issuer.GetResourceVersion() != asked {
		err = poll(answerTimeout - absentControllerTimeout)
	}
	switch {
	case !wait.Interrupted(err):
		return err
	case ctx.Err() != nil:
		return errors.New("interrupted, but the request is stored: run the command again for its result")
	default:
		return fmt.Errorf("the request is stored, but certlet has not %s (%s)", what, why)
	}
}

func (a *app) caAcceptCommand(namespace *string) *cobra.Command {
	return &cobra.Command{
		Use:   "accept ISSUER FILE",
		Short: "Check the signed answer to a request, and put it to use",
		Long: `Check the signed answer to a request, and put it to use. FILE, or - for standard
input, holds the CA certificate and those above it as PEM, in any order. The
root may be left out if the issuer is under it already. A new certificate for
the key that signs now is taken too.

Under the same root the new CA signs at once. Under another, a rotation begins.`,
		Example: "  cat certlet.crt root.crt | certlet ca accept default -",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			answer, err := readInput(cmd, args[1])
			if err != nil {
				return err
			}
			c, err := a.client()
			if err != nil {
				return err
			}
			issuer, err := findIssuer(cmd.Context(), c, a.namespaceOr(*namespace), args[0], toSupply)
			if err != nil {
				return err
			}
			outcome, err := acceptCA(cmd.Context(), c, issuer, answer)
			if err != nil {
				return err
			}
			say(cmd, outcome)
			if progress.OfConditions(issuer.GetStatus().Conditions).Waiting != nil {
				sayCommand(cmd, "Follow the rotation with:", watchCommand(issuer))
			}
			return nil
		},
	}
}

func readInput(cmd *cobra.Command, name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(cmd.InOrStdin())
	}
	return os.ReadFile(name)
}
