package certletissuer

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// newCA is for an issuer with no CA Secret. It also returns earlierRoots. An issuer with
// spec.ca gets no root of its own, which would stay in the bundles for years, unless it has turned to
// `certlet ca request`: its key is gone or yet to be made, and something must sign until the answer comes.
func (r *reconciler) newCA(ctx context.Context, pass *pass, issuer authority.Issuer, supply authority.Supply) (state authority.State, earlier pki.Certificates, err error) {
	if supply.Fault != nil && issuer.GetAnnotations()[certletv1.CARequestAnnotation] == "" {
		return state, nil, supply.Fault
	}
	if key := r.Authorities.SecretKey(issuer); pass.RepairDelay(key.Name) > 0 {
		return state, nil, problem.New("Contested", "Something keeps deleting CA Secret %s; find it and exempt the Secret", key)
	}
	if earlier, err = r.earlierRoots(ctx, issuer); err != nil {
		return state, nil, err
	}
	if supply.CA != nil {
		return authority.NewSuppliedState(*supply.CA, pass.Now), earlier, nil
	}
	state, err = authority.NewState(issuer, pass.Now)
	return state, earlier, err
}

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
func caLost(secret client.ObjectKey, earlier pki.Certificates, signing authority.CA) *problem.Problem {
	if len(earlier) == 0 {
		return nil
	}
	if signing.Root().Equal(earlier[0]) {
		return problem.New("CASecretLost", "CA Secret %s was gone, and has been made again from spec.ca. Its earlier roots and distrusts are forgotten: restore the Secret with `kubectl replace` to get them back", secret)
	}
	return problem.New("CASecretLost", "CA Secret %s was gone, so a new CA was made, and the certificates under root %s will move to it. "+
		"To go back, restore the Secret with `kubectl replace`. If its key has leaked, run `certlet distrust` for each orphaned root", secret, pki.ShortFingerprint(earlier[0]))
}

func (r *reconciler) reportNewCA(ctx context.Context, issuer authority.Issuer, state authority.State, earlier pki.Certificates) {
	if root := state.Signing.Root(); !state.Signing.Supplied {
		log.FromContext(ctx).Info("created root", "issuer", authority.Describe(issuer), "serial", pki.Serial(root), "root", pki.Fingerprint(root))
	}
	if lost := caLost(r.Authorities.SecretKey(issuer), earlier, state.Signing); lost != nil {
		log.FromContext(ctx).Info("replaced a lost CA", "issuer", authority.Describe(issuer), "root", pki.Fingerprint(earlier[0]), "message", lost.Message)
		r.Cluster.Events.Warn(issuer, lost)
	}
}
