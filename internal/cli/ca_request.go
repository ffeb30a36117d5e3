package cli

import (
	"context"
	"crypto/rand"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
)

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
