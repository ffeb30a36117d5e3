package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/rotation"
)

const issuerNamespaceUsage = "the namespace of a CertletIssuer (default: the context's)"

func (a *app) rotateCommand() *cobra.Command {
	var namespace string
	var distrust bool
	cmd := &cobra.Command{
		Use:   "rotate ISSUER",
		Short: "Rotate the root of a certlet issuer now",
		Long: `Rotate the root of a certlet issuer now. The command returns once it has asked.

ISSUER is CertletIssuer/NAME, CertletClusterIssuer/NAME, or a bare name, which
means the CertletIssuer of the namespace if there is one, and otherwise the
CertletClusterIssuer.

With --distrust, all present roots are distrusted, rather than left to expire.

An issuer with spec.ca makes no roots. There this only shortens the overlap of a
move to the root of that CA.

` + distrustDeadline,
		Example: "  certlet rotate default",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			var issuer authority.Issuer
			err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				if issuer, err = findIssuer(cmd.Context(), c, a.namespaceOr(namespace), args[0]); err != nil {
					return err
				}
				annotations, err := rotationRequest(issuer, distrust)
				if err != nil {
					return err
				}
				return annotate(cmd.Context(), c, issuer, annotations)
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.ErrOrStderr(), "Asked for a new root. Follow the rotation with: %s\n", watchCommand(issuer))
			return err
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", issuerNamespaceUsage)
	cmd.Flags().BoolVar(&distrust, "distrust", false, distrustFlagUsage)
	return cmd
}

func watchCommand(issuer authority.Issuer) string {
	if issuer.GetNamespace() == "" {
		return "kubectl get --watch certletclusterissuer " + issuer.GetName()
	}
	return fmt.Sprintf("kubectl get --watch certletissuer -n %s %s", issuer.GetNamespace(), issuer.GetName())
}

// argumentFor names issuer as a command's ISSUER.
func argumentFor(issuer authority.Issuer) string {
	if issuer.GetNamespace() == "" {
		return certletv1.ClusterIssuerKind + "/" + issuer.GetName()
	}
	return fmt.Sprintf("-n %s %s/%s", issuer.GetNamespace(), certletv1.IssuerKind, issuer.GetName())
}

func findIssuer(ctx context.Context, c client.Client, namespace, arg string) (authority.Issuer, error) {
	kind, name, explicit := strings.Cut(arg, "/")
	if !explicit {
		name = arg
	}
	namespaced := !explicit || strings.EqualFold(kind, certletv1.IssuerKind)
	clusterWide := !explicit || strings.EqualFold(kind, certletv1.ClusterIssuerKind)
	if !namespaced && !clusterWide {
		return nil, fmt.Errorf("only a %s or %s has a root to rotate or distrust: for a `ca` Issuer, run `certlet renew [--distrust]` on the CA's Certificate", certletv1.IssuerKind, certletv1.ClusterIssuerKind)
	}
	if issuer := new(certletv1.CertletIssuer); namespaced {
		if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, issuer); !apierrors.IsNotFound(err) {
			return issuer, err
		}
	}
	if issuer := new(certletv1.CertletClusterIssuer); clusterWide {
		if err := c.Get(ctx, client.ObjectKey{Name: name}, issuer); !apierrors.IsNotFound(err) {
			return issuer, err
		}
	}
	return nil, fmt.Errorf("there is no issuer %q for namespace %q: list them with `kubectl get certlet -A`", arg, namespace)
}

// signingRoot is the fingerprint that the issuer's status shows, or empty.
func signingRoot(issuer authority.Issuer) string {
	for _, root := range issuer.GetStatus().Roots {
		if root.State == certletv1.RootSigning {
			return root.Fingerprint
		}
	}
	return ""
}

// rotationRequest returns the annotations that ask for a rotation. With distrust they list the
// next root too, since its key was in the same Secret as the signing key, unless it is a supplied one.
func rotationRequest(issuer authority.Issuer, distrust bool) (map[string]string, error) {
	annotations := map[string]string{certletv1.RotateAnnotation: signingRoot(issuer)}
	if signingRoot(issuer) == "" {
		return nil, fmt.Errorf("issuer %q has no root yet: check that certlet is running", issuer.GetName())
	}
	var moving bool
	var all []string
	for _, root := range issuer.GetStatus().Roots {
		if moving = moving || root.State == certletv1.RootNext; !root.Supplied || root.State != certletv1.RootNext {
			all = append(all, root.Fingerprint)
		}
	}
	if issuer.GetSpec().CA != nil && !moving && issuer.GetStatus().CA != nil {
		advice := "Put a new CA in its Secret, or run `certlet ca request`"
		if distrust && len(presentChain(issuer.GetStatus())) > 1 {
			advice = rotation.IntermediateDistrust
		}
		return nil, fmt.Errorf("%s signs with a supplied CA, which cannot renew itself. %s", authority.Describe(issuer), advice)
	}
	if distrust {
		annotations[certletv1.DistrustAnnotation] = withDistrusts(issuer, all...)
	}
	return annotations, nil
}
