package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/await"
	"github.com/certlet/certlet/internal/rotation"
)

func (a *app) rotateCommand() *cobra.Command {
	var namespace string
	var distrust bool
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "rotate ISSUER",
		Short: "Rotate the root of a certlet issuer now",
		Long: `Rotate the root of a certlet issuer now.

ISSUER is CertletIssuer/NAME, CertletClusterIssuer/NAME, or a bare name, which
means the CertletIssuer of the namespace if there is one, and otherwise the
CertletClusterIssuer.

An issuer with spec.ca makes no roots. There this only shortens the overlap of a
move to the root of that CA.

With --distrust, all present roots are distrusted, rather than left to expire.

` + distrustDeadline + "\n\n" + waitHelp,
		Example: "  certlet rotate default --wait",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			var job await.Rotation
			err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				issuer, err := findIssuer(cmd.Context(), c, a.namespaceOr(namespace), args[0], replacing(distrust))
				if err == nil {
					job, err = rotate(cmd.Context(), c, issuer, distrust)
				}
				return err
			})
			if err != nil {
				return err
			}
			say(cmd, fmt.Sprintf("Asked for a new root of %s.", authority.Describe(job.Asked)))
			return waiting.follow(cmd, c, requestOf(c, job))
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", issuerNamespaceUsage)
	cmd.Flags().BoolVar(&distrust, "distrust", false, distrustFlagUsage)
	waiting.addTo(cmd)
	return cmd
}

func requestOf(c client.Reader, job await.Rotation) request {
	return request{
		jobs: []await.Job{job}, watch: watchCommand(job.Asked),
		absence: func(ctx context.Context) *absence { return certletAbsence(ctx, c, job.Asked.GetNamespace()) },
	}
}

// rotate asks for a rotation. With distrust it lists the next root too, since that root's key
// was in the same Secret as the signing key, unless it is a supplied one.
func rotate(ctx context.Context, c client.Client, issuer authority.Issuer, distrust bool) (await.Rotation, error) {
	job := await.Rotation{Asked: issuer, Replace: authority.SigningRoot(issuer.GetStatus())}
	if job.Replace == "" {
		return job, noRootYet(ctx, c, issuer)
	}
	if authority.CannotLeaveRoot(issuer) {
		advice := "Put a new CA in its Secret, or run `certlet ca request`"
		if distrust && len(presentChain(issuer.GetStatus())) > 1 {
			advice = rotation.IntermediateDistrust
		}
		return job, fmt.Errorf("%s signs with a supplied CA, which cannot renew itself. %s", authority.Describe(issuer), advice)
	}
	annotations := map[string]string{certletv1.RotateAnnotation: job.Replace}
	if distrust {
		for _, root := range issuer.GetStatus().Roots {
			if !root.Supplied || root.State != certletv1.RootNext {
				job.Drop = append(job.Drop, root.Fingerprint)
			}
		}
		annotations[certletv1.DistrustAnnotation] = withDistrusts(issuer, job.Drop...)
	}
	return job, annotate(ctx, c, issuer, annotations)
}

func noRootYet(ctx context.Context, c client.Reader, issuer authority.Issuer) error {
	why := "see its conditions"
	if missing := certletAbsence(ctx, c, issuer.GetNamespace()); missing != nil {
		why = missing.clause
	}
	return fmt.Errorf("%s has no root yet: %s", authority.Describe(issuer), why)
}
