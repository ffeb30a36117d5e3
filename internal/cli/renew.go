package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

func (a *app) renewCommand() *cobra.Command {
	var namespace string
	var distrust bool
	cmd := &cobra.Command{
		Use:   "renew NAME",
		Short: "Renew a Certificate now",
		Long: `Renew a Certificate now. The command returns once it has asked.

With --distrust, the Certificate's earlier roots are distrusted, rather than left
to expire. A self-signed certificate is its own root, so it goes too, and its
successor gets a new key.

` + distrustDeadline,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			key := client.ObjectKey{Namespace: a.namespaceOr(namespace), Name: args[0]}
			if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return renew(cmd.Context(), c, key, distrust) }); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.ErrOrStderr(), "Asked for a renewal of Certificate %s. Follow it with: kubectl describe certificate -n %s %s\n", key, key.Namespace, key.Name)
			return err
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the Certificate's namespace (default: the context's)")
	cmd.Flags().BoolVar(&distrust, "distrust", false, distrustFlagUsage)
	return cmd
}

func renew(ctx context.Context, c client.Client, key client.ObjectKey, distrust bool) error {
	crt := new(cmapi.Certificate)
	if err := c.Get(ctx, key, crt); apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no Certificate %q in namespace %q: check the name and --namespace", key.Name, key.Namespace)
	} else if err != nil {
		return err
	}
	if distrust {
		secret := new(corev1.Secret)
		if err := c.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: crt.Spec.SecretName}, secret); err != nil {
			return fmt.Errorf("cannot tell which roots to distrust: %w", err)
		}
		roots, own, err := rootsToDistrust(secret)
		if err != nil {
			return err
		}
		// A distrust request for a self-signed certificate itself causes a reissue, so
		// Issuing=True is not needed then.
		if err := annotate(ctx, c, crt, map[string]string{certletv1.DistrustAnnotation: withDistrusts(crt, roots...)}); err != nil || own {
			return err
		}
	}
	if certstatus.IssuanceAsked(crt) {
		return nil
	}
	certstatus.AskForIssuance(crt, "ManuallyTriggered", "Certificate re-issuance manually triggered", time.Now())
	return c.Status().Update(ctx, crt)
}

// rootsToDistrust lists the fingerprints of the roots that a Secret has left or is
// leaving, and reports whether the Secret's own self-signed certificate is among them.
func rootsToDistrust(secret *corev1.Secret) (fingerprints []string, own bool, err error) {
	if secret.Annotations[certletv1.IssuanceAnnotation] == "" {
		return nil, false, fmt.Errorf("certlet does not write Secret %q, so it cannot drop its roots: for a certlet issuer, use `certlet rotate --distrust`", secret.Name)
	}
	c := tlssecret.Read(secret)
	for _, entry := range c.History.Previous {
		fingerprints = append(fingerprints, pki.Fingerprint(entry.Root))
	}
	root := c.Root
	if root == nil && len(c.CAs) > 0 {
		root = c.CAs[0] // the key is damaged, and the certificate may still be in use
	}
	if own = root != nil && slices.IndexFunc(c.Certificates(), root.Equal) == 0; own || root != nil && len(c.History.Pending) > 0 {
		fingerprints = append(fingerprints, pki.Fingerprint(root))
	}
	if leaf := c.Leaf(); len(fingerprints) == 0 && leaf != nil && leaf.IsCA {
		return nil, false, fmt.Errorf("the certificate in Secret %q is an intermediate. %s", secret.Name, rotation.IntermediateDistrust)
	} else if len(fingerprints) == 0 {
		return nil, false, fmt.Errorf("the only root of Secret %q is its issuer's: distrust that with `certlet rotate --distrust`, or by renewing the CA's own Certificate with --distrust", secret.Name)
	}
	return fingerprints, own, nil
}

// annotate sets annotations, unless obj has changed since it was read.
func annotate(ctx context.Context, c client.Client, obj client.Object, annotations map[string]string) error {
	patch := client.MergeFromWithOptions(obj.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), annotations))
	return c.Patch(ctx, obj, patch)
}
