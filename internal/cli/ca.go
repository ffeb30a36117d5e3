package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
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
