package cli

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/progress"
)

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

// answerIn finds the chain that certifies one of the issuer's keys, and checks it.
func answerIn(file []byte, status *certletv1.IssuerStatus, now time.Time) (pki.Paths, error) {
	certs, err := pki.ParseCertificates(file)
	if err != nil {
		return nil, err
	}
	present := presentChain(status)
	var keys [][]byte
	if status.Request != nil {
		block, _ := pem.Decode(status.Request.CSR)
		if block == nil {
			return nil, errors.New("the issuer's status.request is damaged; run `certlet ca request --new-key`")
		}
		csr, err := x509.ParseCertificateRequest(block.Bytes)
		if err != nil {
			return nil, err
		}
		keys = append(keys, csr.RawSubjectPublicKeyInfo)
	}
	if len(present) > 0 {
		keys = append(keys, present[0].RawSubjectPublicKeyInfo)
	}
	if len(keys) == 0 {
		return nil, errors.New("the issuer has no request that waits for an answer; run `certlet ca request`")
	}

	// A root in the file comes before those that the issuer knows, as it may be the renewal of one.
	known, _ := pki.ParseCertificates(status.CABundle)
	pool, roots := certs.With(present...).With(known...), certs.Without(func(cert *x509.Certificate) bool { return !pki.SelfSigned(cert) })
	for _, key := range keys {
		starts := certs.Without(func(cert *x509.Certificate) bool { return !bytes.Equal(cert.RawSubjectPublicKeyInfo, key) })
		if len(starts) == 0 {
			continue
		}
		paths, err := pki.FindPaths(starts, pool, roots)
		if err != nil {
			return nil, err
		}
		chain := paths.At(now)
		if !pki.SelfSigned(chain.Root()) {
			return nil, fmt.Errorf("its chain ends at %q, and nothing in it has signed that as %q; add the certificates up to the root", chain.Root().Subject, chain.Root().Issuer)
		}
		return paths.Preferring(chain.Root()), chain.CheckCA(now)
	}
	return nil, errors.New("it is for another key than the issuer's request; have the CSR from `certlet ca request` signed")
}

// acceptCA supplies the issuer with a signed answer, and returns what to tell the user.
func acceptCA(ctx context.Context, c client.Client, issuer authority.Issuer, file []byte) (string, error) {
	paths, err := answerIn(file, issuer.GetStatus(), time.Now())
	if err != nil {
		return "", fmt.Errorf("the answer is refused: %w", err)
	}
	chain := paths.At(time.Now())
	presented := chain.Presented().With(paths.CrossCertificates(chain, time.Now())...)
	answer := corev1ac.Secret(authority.AnswerName(issuer), issuer.GetStatus().SecretNamespace).
		WithType(certletv1.AuthoritySecretType). // so that a backup of the CAs has it
		WithLabels(map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy}).
		WithData(map[string][]byte{corev1.TLSCertKey: presented.PEM(), cmmeta.TLSCAKey: pki.PEM(chain.Root())})
	if issuer.GetNamespace() != "" {
		answer.WithNamespace(issuer.GetNamespace())
	}
	if err := c.Apply(ctx, answer, client.FieldOwner(kube.FieldManager), client.ForceOwnership); err != nil {
		return "", err
	}

	patch := client.MergeFrom(issuer.DeepCopyObject().(client.Object))
	issuer.GetSpec().CA = &certletv1.SuppliedCA{SecretName: *answer.Name}
	if err := c.Patch(ctx, issuer, patch); err != nil {
		return "", err
	}
	outcome, err := awaitTakenUp(ctx, c, issuer, chain)
	if signing := authority.SigningRoot(issuer.GetStatus()); err == nil && signing != pki.Fingerprint(chain.Root()) {
		// Somebody is waiting for this rotation, so the default overlap does not apply. Asked for any
		// sooner, it would replace the root even if the answer were turned down.
		patch = client.MergeFrom(issuer.DeepCopyObject().(client.Object))
		issuer.SetAnnotations(labels.Merge(issuer.GetAnnotations(), map[string]string{certletv1.RotateAnnotation: signing}))
		err = c.Patch(ctx, issuer, patch)
	}
	return outcome, err
}

// refusalGrace is how long a refusal must stand to be about this answer, and not the one before it.
const refusalGrace = 3 * time.Second

// awaitTakenUp waits until the controller uses or refuses the answer. Only the controller can tell
// whether the CA suits the issuer's leaves.
func awaitTakenUp(ctx context.Context, c client.Client, issuer authority.Issuer, chain pki.Chain) (outcome string, err error) {
	var refusal error
	began := time.Now()
	err = awaitStatus(ctx, c, issuer, "taken the answer up", func(status *certletv1.IssuerStatus) bool {
		switch unusable := meta.FindStatusCondition(status.Conditions, certletv1.ConditionCAUsable); {
		case status.ObservedGeneration < issuer.GetGeneration():
		case presentChain(status).Contains(chain.Leaf()):
			outcome = fmt.Sprintf("%s signs with the new CA, which lasts until %s.", authority.Describe(issuer), chain.End().UTC().Format(time.DateOnly))
		case unusable != nil && time.Since(began) > refusalGrace:
			refusal = fmt.Errorf("the answer is stored, but the present CA goes on signing: %s", unusable.Message)
		case unusable == nil && slices.ContainsFunc(status.Roots, func(root certletv1.RootStatus) bool {
			return root.State == certletv1.RootNext && root.Fingerprint == pki.Fingerprint(chain.Root())
		}):
			outcome = fmt.Sprintf("The new CA signs once root %s is trusted.", pki.ShortFingerprint(chain.Root()))
		}
		return outcome != "" || refusal != nil
	})
	return outcome, errors.Join(err, refusal)
}
