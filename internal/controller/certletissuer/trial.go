package certletissuer

import (
	"context"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
)

// trial is the result of trying the issuer's leaves under a CA that does not sign yet.
type trial struct {
	ca    authority.CA
	fault *problem.Problem
	until time.Time
}

// tryLeaves says why next would fail a leaf that the present CA would sign again, or is nil.
func (r *reconciler) tryLeaves(ctx context.Context, issuer authority.Issuer, state authority.State, next pki.Chain, now time.Time) (*problem.Problem, error) {
	if fault := signer.CheckSuccessor(r.Resolver.SupplyKey(issuer), state.Signing.Chain, next, now); fault != nil {
		return fault, nil
	}
	present := r.Resolver.ForCertlet(issuer, state)
	if fault, err := r.tryCertificates(ctx, issuer, present, next); fault != nil || err != nil {
		return fault, err
	}
	return r.tryPods(ctx, issuer, present, next, now)
}

// tryCertificates names the first by name. A tenant can write any certificate into its Secret, so one
// counts only if the present CA has signed it.
func (r *reconciler) tryCertificates(ctx context.Context, issuer authority.Issuer, present *signer.Signer, next pki.Chain) (*problem.Problem, error) {
	var list cmapi.CertificateList
	if err := r.Cluster.List(ctx, &list, client.InNamespace(issuer.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var first string
	var why error
	for i := range list.Items {
		crt := &list.Items[i]
		name := client.ObjectKeyFromObject(crt).String()
		if !authority.IsNamedBy(issuer, crt.Spec.IssuerRef) || why != nil && name > first {
			continue
		}
		secret, err := r.Cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName})
		if err != nil {
			return nil, err
		}
		if certs := tlssecret.FilesOf(secret).Certificates(); len(certs) > 0 && !tlssecret.ChangesIssuer(secret, crt) {
			if err := next.CheckLike(certs[0]); err != nil && present.CA.Signed(certs[0]) && present.RenewalRefusal(certs[0], crt.Namespace) == nil {
				first, why = name, err
			}
		}
	}
	if why == nil {
		return nil, nil
	}
	return r.constrained(issuer, "Certificate "+first, why, "change or delete that Certificate"), nil
}

func (r *reconciler) tryPods(ctx context.Context, issuer authority.Issuer, present *signer.Signer, next pki.Chain, now time.Time) (*problem.Problem, error) {
	identities, err := r.PodIdentities(ctx, podcert.SignerName(client.ObjectKeyFromObject(issuer)))
	if err != nil {
		return nil, err
	}
	anyKey := next.Leaf().PublicKey // no constraint is on the key
	for _, identity := range identities {
		draft, refusal := present.Draft(signer.ForPod(identity, r.Resolver.ClusterDomain, anyKey, podcert.MinLifetime), now)
		if refusal != nil {
			continue
		}
		if why := next.CheckLike(draft); why != nil {
			what := "the pod certificates of ServiceAccount " + identity.Namespace + "/" + identity.Account
			return r.constrained(issuer, what, why, "remove those pods and let their certificates end"), nil
		}
	}
	return nil, nil
}

func (r *reconciler) constrained(issuer authority.Issuer, what string, why error, advice string) *problem.Problem {
	return problem.New(signer.ReasonConstrained, "The CA in Secret %s could not reissue %s: %v. Supply a CA that can, %s, or take the name out of spec.allow",
		r.Resolver.SupplyKey(issuer), what, why, advice)
}
