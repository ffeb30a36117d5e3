package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/await"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

func (a *app) renewCommand() *cobra.Command {
	var r renewal
	cmd := &cobra.Command{
		Use:   "renew NAME... | --all | --selector LABELS",
		Short: "Renew Certificates now",
		Long: `Renew Certificates now. For a CA, --wait also follows the Certificates under it.

With --distrust, a Certificate's earlier roots are distrusted, rather than left
to expire. A self-signed certificate is its own root, so it goes too, and its
successor gets a new key.

` + distrustDeadline + "\n\n" + waitHelp,
		Example: `  certlet renew webhook-tls -n shop --wait
  certlet renew --all -n shop
  certlet renew -l app=shop --all-namespaces`,
		RunE: func(cmd *cobra.Command, args []string) error {
			r.names = args
			if err := r.validate(r.distrust); err != nil {
				return withHelpHint(cmd, err)
			}
			r.leftOut = map[types.UID]bool{}
			c, err := a.listingClient(cmd, r.leftOut)
			if err != nil {
				return err
			}
			r.namespace = a.namespaceOr(r.namespace)
			return r.run(cmd, c)
		},
	}
	r.addFlagsTo(cmd)
	cmd.Flags().BoolVar(&r.distrust, "distrust", false, distrustFlagUsage)
	r.addTo(cmd)
	return cmd
}

// renewal is one run of `certlet renew`.
type renewal struct {
	selection
	waitFlags
	distrust bool
	// leftOut are the objects that the lists so far could not decode.
	leftOut map[types.UID]bool
}

// run goes on after a Certificate that refuses, so that one tenant's policy does not stop --all halfway.
func (r renewal) run(cmd *cobra.Command, c client.Client) error {
	ctx := cmd.Context()
	found, err := r.find(ctx, c, replacing(r.distrust))
	if err != nil {
		return err
	}
	selected := len(found) + len(r.leftOut)
	if selected == 0 {
		where := "any namespace"
		if !r.allNamespaces {
			where = fmt.Sprintf("namespace %q", r.namespace)
		}
		say(cmd, fmt.Sprintf("Found no Certificate to renew in %s.", where))
		return nil
	}

	asked := request{absence: func(ctx context.Context) *absence { return renewerAbsence(ctx, c, r.scope()) }}
	for _, crt := range found {
		key := client.ObjectKeyFromObject(crt)
		switch job, err := r.ask(ctx, c, crt); {
		case err != nil && selected == 1:
			return err
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted after %d of %d Certificates, whose renewals go on", len(asked.jobs), len(found))
		case err != nil:
			say(cmd, fmt.Sprintf("Could not ask for a renewal of Certificate %s: %s", key, explain(err)))
		default:
			say(cmd, fmt.Sprintf("Asked for a renewal of Certificate %s.", key))
			asked.jobs = append(asked.jobs, job)
		}
	}
	if len(found) == 1 {
		asked.watch = fmt.Sprintf("kubectl describe certificate -n %s %s", found[0].Namespace, found[0].Name)
	}
	if len(asked.jobs) > 0 {
		err = r.follow(cmd, c, asked)
	}
	if refused := selected - len(asked.jobs); err == nil && refused > 0 {
		return fmt.Errorf("%d of %d Certificates could not be asked to renew, as shown above", refused, selected)
	}
	return err
}

// ask asks for the renewal of crt, and reads it again if it has changed meanwhile.
func (r renewal) ask(ctx context.Context, c client.Client, crt *cmapi.Certificate) (job await.Renewal, err error) {
	if r.wait {
		if job.CA, err = await.PresentCA(ctx, c, crt); err != nil {
			return job, fmt.Errorf("--wait cannot tell which Certificates are under the CA: %w", err)
		}
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		if job.Asked == nil {
			job.Asked = crt
		} else {
			job.Asked = new(cmapi.Certificate)
			if err := c.Get(ctx, client.ObjectKeyFromObject(crt), job.Asked); err != nil {
				return err
			}
		}
		job.Drop, err = renew(ctx, c, job.Asked, r.distrust)
		return err
	})
	return job, err
}

// renew stores the request in crt, and returns the fingerprints of the roots that it distrusts.
func renew(ctx context.Context, c client.Client, crt *cmapi.Certificate, distrust bool) (roots []string, err error) {
	if distrust {
		secret := new(corev1.Secret)
		if err := c.Get(ctx, client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName}, secret); err != nil {
			return nil, fmt.Errorf("cannot tell which roots to distrust: %w", err)
		}
		var own bool
		if roots, own, err = rootsToDistrust(secret); err != nil {
			return nil, err
		}
		// A distrust request for a self-signed certificate itself causes a reissue, so
		// Issuing=True is not needed then.
		if err := annotate(ctx, c, crt, map[string]string{certletv1.DistrustAnnotation: withDistrusts(crt, roots...)}); err != nil || own {
			return roots, err
		}
	}
	if certstatus.IssuanceAsked(crt) {
		return roots, nil
	}
	certstatus.AskForIssuance(crt, "ManuallyTriggered", certstatus.ManualMessage, time.Now())
	return roots, c.Status().Update(ctx, crt)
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
