package cli

import (
	"context"
	"crypto/fips140"
	"crypto/sha1" // only to recognise the fingerprint that openssl prints by default
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/await"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// distrustDeadline ends the help of each command that distrusts.
const distrustDeadline = `A distrusted root leaves every bundle --trust-settle after the last certificate
under it has been replaced. A deadline ends that wait: a certificate that is
stuck then stops working, and is named in a Warning. A distrust is final.`

const distrustFlagUsage = "drop the old roots once nothing needs them, or at a deadline"

func (a *app) distrustCommand() *cobra.Command {
	var namespace string
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "distrust ISSUER FINGERPRINT",
		Short: "Drop one root of a certlet issuer from every bundle",
		Long: `Drop one root of a certlet issuer from every bundle, as when its key has leaked.
If it is the signing root, a new one is made first.

ISSUER is as for rotate. FINGERPRINT is one of the issuer's status.roots, as
certlet or openssl prints it; the first 12 digits of the SHA-256 are enough.

Only a root can be distrusted. Distrusting an intermediate would not stop the
clients that trust its root.

` + distrustDeadline + "\n\n" + waitHelp,
		Example: "  certlet distrust default 3f2a9c1b7d40 --wait",
		Args:    cobra.MinimumNArgs(2), // openssl's line has a space in it
		RunE: func(cmd *cobra.Command, args []string) error {
			prefixes, invalid := pki.ParseFingerprints(strings.Join(args[1:], " "))
			if len(prefixes) != 1 || len(invalid) > 0 {
				return fmt.Errorf("%q is not one fingerprint: give at least the first 12 hex digits of a root's SHA-256", strings.Join(args[1:], " "))
			}
			c, err := a.client()
			if err != nil {
				return err
			}
			var job await.Rotation
			var answer string
			err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				issuer, err := findIssuer(cmd.Context(), c, a.namespaceOr(namespace), args[0], toDistrust)
				if err == nil {
					job, answer, err = distrust(cmd.Context(), c, issuer, prefixes[0])
				}
				return err
			})
			if err != nil {
				return err
			}
			say(cmd, answer)
			return waiting.follow(cmd, c, requestOf(c, job))
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", issuerNamespaceUsage)
	waiting.addTo(cmd)
	return cmd
}

// distrust asks for the distrust of one of issuer's roots. answer is what to tell the user.
func distrust(ctx context.Context, c client.Client, issuer authority.Issuer, prefix pki.FingerprintPrefix) (job await.Rotation, answer string, _ error) {
	job.Asked = issuer
	root, found := findRoot(issuer.GetStatus(), prefix)
	if !found {
		asked, _ := pki.ParseFingerprints(issuer.GetAnnotations()[certletv1.DistrustAnnotation])
		for _, earlier := range asked {
			if len(earlier) == 2*sha256.Size && prefix.Matches(string(earlier)) {
				job.Drop = []string{string(earlier)}
				return job, fmt.Sprintf("The distrust of %.12s has been asked for already, and %s lists no such root.", prefix, authority.Describe(issuer)), nil
			}
		}
		return job, "", noSuchRoot(ctx, c, issuer, prefix)
	}
	job.Drop, answer = []string{root.Fingerprint}, fmt.Sprintf("Asked for the distrust of root %.12s.", root.Fingerprint)
	if root.State == certletv1.RootSigning {
		job.Replace = root.Fingerprint
		if issuer.GetSpec().CA != nil && issuer.GetStatus().CA != nil {
			answer += " It is the root of the supplied CA, and signs until you supply a CA under another."
		} else {
			answer += " It is the signing root, so a new one is made first."
		}
	}
	answer += " It goes once nothing needs it, or at a deadline."
	return job, answer, annotate(ctx, c, issuer, map[string]string{certletv1.DistrustAnnotation: withDistrusts(issuer, root.Fingerprint)})
}

func noSuchRoot(ctx context.Context, c client.Reader, issuer authority.Issuer, prefix pki.FingerprintPrefix) error {
	if fips140.Enabled() && len(prefix) == 2*sha1.Size {
		return fmt.Errorf("%w a SHA-1 fingerprint: give the root's SHA-256, as in the issuer's status.roots", pki.ErrForbiddenByFIPS)
	}
	var known []string
	for _, root := range issuer.GetStatus().Roots {
		known = append(known, fmt.Sprintf("%.12s (%s)", root.Fingerprint, root.State))
	}
	if len(known) == 0 {
		return noRootYet(ctx, c, issuer)
	}
	err := fmt.Errorf("%s has no root %s: its roots are %s", authority.Describe(issuer), prefix, strings.Join(known, ", "))
	if len(presentChain(issuer.GetStatus())) > 1 {
		return fmt.Errorf("%w. %s", err, rotation.IntermediateDistrust)
	}
	return err
}

// findRoot also takes a whole SHA-1 fingerprint, of a root that is in the status's bundle, except in FIPS mode.
func findRoot(status *certletv1.IssuerStatus, prefix pki.FingerprintPrefix) (certletv1.RootStatus, bool) {
	bundle, _ := pki.ParseCertificates(status.CABundle)
	for _, root := range bundle {
		if !fips140.Enabled() && string(prefix) == fmt.Sprintf("%x", sha1.Sum(root.Raw)) {
			prefix = pki.FingerprintPrefix(pki.Fingerprint(root))
		}
	}
	i := slices.IndexFunc(status.Roots, func(root certletv1.RootStatus) bool { return prefix.Matches(root.Fingerprint) })
	if i < 0 {
		return certletv1.RootStatus{}, false
	}
	return status.Roots[i], true
}
