package certletissuer

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// tie arranges for a CertletIssuer's CA Secret to go when the issuer does.
func (r *reconciler) tie(ctx context.Context, pass *pass, issuer authority.Issuer) error {
	if issuer.GetNamespace() == "" {
		return nil
	}
	tie, err := r.Authorities.ReadTie(ctx, issuer)
	if err != nil {
		return err
	}
	if key := authority.TieKey(issuer); tie == nil || !kube.HasOwner(tie.OwnerReferences, issuer.GetUID()) {
		contested := func() *problem.Problem {
			return problem.New("Contested", "Something keeps deleting or changing Secret %s; find it and exempt the Secret", key)
		}
		if !pass.MayRepair(string(issuer.GetUID()), issuer, contested) {
			return nil
		}
		if err := r.Authorities.WriteTie(ctx, issuer, tie); err != nil {
			return fmt.Errorf("cannot write Secret %s, which ties it to its issuer: %w", key, err)
		}
	}
	ca, _, err := r.Authorities.Read(ctx, issuer)
	if ca == nil || err != nil {
		return err
	}
	return r.Authorities.MarkTied(ctx, issuer, ca)
}

// withoutIssuer is the pass for an issuer that does not exist, or is being deleted. It
// settles what becomes of the CA Secret, and sees the distrust requests in it through.
func (r *reconciler) withoutIssuer(ctx context.Context, pass *pass, gone authority.Issuer) error {
	ca, state, err := r.Authorities.Read(ctx, gone)
	damaged := problem.From(err) != nil
	if err != nil && !damaged {
		return err
	}
	if ca == nil {
		pass.Forget()
		return nil
	}
	tie, err := r.Authorities.ReadTie(ctx, gone)
	if err != nil {
		return err
	}
	distrusting := len(state.History().Requested) > 0
	switch authority.FateOf(gone, ca, tie, damaged || distrusting) {
	case authority.Released:
		return r.Authorities.Release(ctx, gone, ca, tie) // the write queues the pass that goes on with a distrust
	case authority.Deleted:
		deleted, err := r.Authorities.Delete(ctx, gone, ca)
		if deleted {
			log.FromContext(ctx).Info("deleted CA", "issuer", authority.Describe(gone), "root", pki.Fingerprint(state.Signing.Root()))
		}
		return err
	case authority.Kept:
		if distrusting {
			_, err = r.advance(ctx, pass, gone, state, ca)
		}
	}
	return err
}
