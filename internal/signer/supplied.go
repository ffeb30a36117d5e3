package signer

import (
	"context"
	"fmt"
	"time"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// SupplyKey names the Secret in an issuer's spec.ca, which must be set.
func (r *Resolver) SupplyKey(issuer authority.Issuer) client.ObjectKey {
	return client.ObjectKey{Namespace: r.Authorities.SecretKey(issuer).Namespace, Name: issuer.GetSpec().CA.SecretName}
}

// Supply reads what an issuer's spec.ca offers. state is what its CA Secret holds, if anything.
func (r *Resolver) Supply(ctx context.Context, issuer authority.Issuer, state authority.State, now time.Time) (supply authority.Supply, err error) {
	if issuer.GetSpec().CA == nil && !state.Signing.Supplied {
		return supply, nil
	}
	if supply.Told, err = r.Announced(ctx, issuer.GetNamespace()); err != nil || issuer.GetSpec().CA == nil {
		return supply, err
	}
	key := r.SupplyKey(issuer)
	secret, err := r.Cluster.Secrets.Get(ctx, key)
	if err != nil {
		return supply, err
	}
	if secret == nil {
		return supply.Refused(missingCA(key)), nil
	}
	return supplyIn(secret, issuer, state, supply.Told, now), nil
}

func supplyIn(secret *corev1.Secret, issuer authority.Issuer, state authority.State, announced rotation.Distrusts, now time.Time) authority.Supply {
	key := client.ObjectKeyFromObject(secret)
	supply := authority.Supply{Told: announced.Join(tlssecret.HistoryOf(secret).Distrusts())}
	refuse := func(format string, args ...any) authority.Supply {
		return supply.Refused(unusableSupply(key, fmt.Sprintf(format, args...)))
	}
	if files := tlssecret.FilesOf(secret); len(files.KeyPEM) == 0 && len(files.Certificates()) > 0 {
		held := state.KeyFor(files.Certificates())
		if held == nil {
			return refuse("it has no tls.key, and its certificate is for no key that the issuer holds. Add the key, or begin again with `certlet ca request`")
		}
		secret = secret.DeepCopy()
		secret.Data[corev1.TLSPrivateKeyKey], _ = cmpki.EncodePKCS8PrivateKey(held) // it was stored in that form
	}
	ca, err := readCA(secret)
	if err != nil {
		return supply.Refused(problem.From(err))
	}
	if fault := ca.forbidden(); fault != nil {
		return supply.Refused(fault)
	}
	if authority.IsNamedBy(issuer, tlssecret.IssuerOf(secret)) {
		return refuse("this very issuer has signed it. Give its Certificate another issuer")
	}

	rejected := supply.Told.Join(state.History().Distrusts())
	paths := ca.signingPaths(rejected)
	chain, until := paths.ForSigning(now)
	roots, _ := tlssecret.FilesOf(secret).Roots()
	// A root that is about to be distrusted may still get a new intermediate, but no rotation leads to it.
	stays := state.Signing.Chain != nil && chain.Root().Equal(state.Signing.Root())
	switch err := chain.CheckCA(now); {
	case err != nil:
		return refuse("%v. Renew or replace the CA", err)
	case !pki.SelfSigned(chain.Root()) && !roots.Contains(chain.Root()):
		return refuse("its chain ends at %q, whose issuer %q is missing. Put the root in ca.crt", chain.Root().Subject, chain.Root().Issuer)
	case rejected.Distrusted.Has(chain.Root()), rejected.Requested.Has(chain.Root()) && !stays:
		return supply.Refused(UnderDistrustedRoot("CA Secret "+key.String(), chain.Root()))
	}
	supply.CA = &authority.CA{KeyPair: pki.KeyPair{Key: ca.key, Chain: chain}, Cross: paths.CrossCertificates(chain, now), Supplied: true}
	supply.Until = until
	for _, pending := range ca.history.Pending {
		supply.Coming = append(supply.Coming, pending.Root)
	}
	return supply
}

// CheckSuccessor says why clients that accept the leaves of the present CA would refuse those of
// next, which the Secret at key offers, or is nil.
func CheckSuccessor(key client.ObjectKey, present, next pki.Chain, now time.Time) *problem.Problem {
	if defects := next.Defects(); len(defects) > 0 && len(present.Defects()) == 0 {
		return unusableSupply(key, "a certificate under it would fail. "+defects[0])
	}
	if start := next.Start(); now.Before(start) {
		return unusableSupply(key, fmt.Sprintf("it is not valid before %s, and will be taken up then", start.UTC().Format(time.RFC3339)))
	}
	return nil
}

func unusableSupply(key client.ObjectKey, why string) *problem.Problem {
	return problem.New(reasonInvalidKeyPair, "CA Secret %s cannot be used: %s", key, why)
}
