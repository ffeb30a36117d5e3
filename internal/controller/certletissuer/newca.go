package certletissuer

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// earlierRoots lists the roots that show that an issuer with no CA Secret has had a CA: those
// in its status or, as a restore drops the status, those of the leaves that it has issued.
func (r *reconciler) earlierRoots(ctx context.Context, issuer authority.Issuer) (pki.Certificates, error) {
	if shown, _ := pki.ParseCertificates(issuer.GetStatus().CABundle); len(shown) > 0 {
		return shown, nil
	}
	return r.Surveyor.HeldBySecrets(ctx, issuer.GetNamespace(), func(secret *corev1.Secret) bool {
		return authority.IsNamedBy(issuer, tlssecret.IssuerOf(secret))
	})
}

// caLost is the Warning for a new CA that takes the place of the one with the earlier roots. It is nil if there are none.
func caLost(secret client.ObjectKey, earlier pki.Certificates) *problem.Problem {
	if len(earlier) == 0 {
		return nil
	}
	return problem.New("CASecretLost", "CA Secret %s was gone, so a new CA was made, and the certificates under root %s will move to it. "+
		"To go back, restore the Secret with `kubectl replace`. If its key has leaked, run `certlet distrust` for each orphaned root", secret, pki.ShortFingerprint(earlier[0]))
}

func (r *reconciler) reportNewCA(ctx context.Context, issuer authority.Issuer, state authority.State, earlier pki.Certificates) {
	root := state.Signing.Cert()
	log.FromContext(ctx).Info("created root", "issuer", authority.Describe(issuer), "serial", pki.Serial(root), "root", pki.Fingerprint(root))
	if lost := caLost(r.Authorities.SecretKey(issuer), earlier); lost != nil {
		log.FromContext(ctx).Info("replaced a lost CA", "issuer", authority.Describe(issuer), "root", pki.Fingerprint(earlier[0]), "message", lost.Message)
		r.Cluster.Events.Warn(issuer, lost)
	}
}
