package certletissuer

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
)

const (
	// trialLife is how long a trial is reused, as a Trust step can have many passes and many leaves.
	trialLife = 10 * time.Second
	// maxLastChance bounds the end of a CA's life in which any successor is better than none.
	maxLastChance = 24 * time.Hour
)

// trial is the result of trying the issuer's leaves under a CA that does not sign yet.
type trial struct {
	ca    authority.CA
	fault *problem.Problem
	until time.Time
}

// readSupply reads spec.ca, and turns down a CA that could not reissue one of the issuer's leaves.
func (r *reconciler) readSupply(ctx context.Context, pass *pass, m *memory, issuer authority.Issuer, state authority.State) (authority.Supply, error) {
	now := pass.Now
	if state.Signing.Chain != nil {
		state = state.WithRequests(issuer, now)
	}
	supply, err := r.Resolver.Supply(ctx, issuer, state, now)
	if err != nil {
		return supply, err
	}
	if supply.CA != nil && !supply.CA.Same(state.Signing) && canWait(state, supply.Told, now) {
		if !m.trial.ca.Same(*supply.CA) || !now.Before(m.trial.until) {
			fault, err := r.tryLeaves(kube.Untracked(ctx), issuer, state, supply.CA.Chain)
			if err != nil {
				return supply, err
			}
			m.trial = trial{*supply.CA, fault, r.Cluster.Now().Add(trialLife)}
		}
		if supply = supply.Refused(m.trial.fault); supply.Fault != nil {
			pass.WakeAt(m.trial.until)
		}
	}
	if pass.WakeAt(supply.Until); supply.Fault != nil {
		pass.WakeAt(now.Add(signer.Recheck))
	}
	return supply, nil
}

// canWait reports whether the present CA can go on signing for a while. If it cannot, to keep it
// for the sake of some leaves would end them all.
func canWait(state authority.State, told rotation.Distrusts, now time.Time) bool {
	if state.Signing.Chain == nil || told.Join(state.History().Distrusts()).Rejects(state.Signing.Root()) {
		return false
	}
	first := pki.Certificates(state.Signing.Chain).FirstToExpire()
	return now.Before(first.NotAfter.Add(-min(first.NotAfter.Sub(first.NotBefore)/10, maxLastChance)))
}

// tryLeaves names the first of the issuer's Certificates, by name, that chain is constrained against. A
// tenant can write any certificate into its Secret, so one counts only if the present CA has signed it and would again.
func (r *reconciler) tryLeaves(ctx context.Context, issuer authority.Issuer, state authority.State, chain pki.Chain) (*problem.Problem, error) {
	refusal := func(what string, why error, advice string) *problem.Problem {
		return problem.New(signer.ReasonConstrained, "The CA in Secret %s could not reissue %s: %v. Supply a CA that can%s", r.Resolver.SupplyKey(issuer), what, why, advice)
	}
	pod := &x509.Certificate{PublicKey: chain.Leaf().PublicKey, NotAfter: chain.End(), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	if why := chain.CheckLike(pod); why != nil && r.HasPods(ctx, podcert.SignerName(client.ObjectKeyFromObject(issuer))) {
		return refusal("the issuer's pod certificates", why, ""), nil
	}
	present := r.Resolver.ForCertlet(issuer, state)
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
			if err := chain.CheckLike(certs[0]); err != nil && present.CA.Signed(certs[0]) && present.RenewalRefusal(certs[0], crt.Namespace) == nil {
				first, why = name, err
			}
		}
	}
	if why == nil {
		return nil, nil
	}
	return refusal("Certificate "+first, why, ", change or delete that Certificate, or take its name out of spec.allow"), nil
}

// reportSupplied gives each supplied CA that begins to sign one Event and one log line.
func (r *reconciler) reportSupplied(ctx context.Context, issuer authority.Issuer, before, after authority.State) {
	if ca := after.Signing; ca.Supplied && !ca.Same(before.Signing) {
		log.FromContext(ctx).Info("took up CA", "issuer", authority.Describe(issuer), "serial", pki.Serial(ca.Cert()), "subject", ca.Cert().Subject.String(), "root", pki.Fingerprint(ca.Root()))
		r.Cluster.Events.Normal(issuer, "CASupplied", signingWith(ca))
	}
}

func signingWith(ca authority.CA) string {
	if len(ca.Chain) == 1 {
		return "Signing with root " + pki.ShortFingerprint(ca.Root())
	}
	return fmt.Sprintf("Signing with %.200q, under root %s", ca.Cert().Subject, pki.ShortFingerprint(ca.Root()))
}

// expiring is nil unless ca is a supplied CA in the last third of its life.
func expiring(ca authority.CA, now time.Time) *problem.Problem {
	if !ca.Supplied || now.Before(ca.ExpiringFrom()) {
		return nil
	}
	first := pki.Certificates(ca.Chain).FirstToExpire()
	return problem.New("CAExpiring", "CA certificate %q ends at %s, and every certificate under it with it. A supplied CA cannot renew itself: put a new one in the Secret of spec.ca, or run `certlet ca request`",
		first.Subject, first.NotAfter.UTC().Format(time.RFC3339))
}

// nextWarning is when the passing of time next changes what is shown of a supplied CA, or zero.
func nextWarning(ca authority.CA, now time.Time) time.Time {
	for _, at := range []time.Time{ca.ExpiringFrom(), ca.Chain.End()} {
		if ca.Supplied && at.After(now) {
			return at
		}
	}
	return time.Time{}
}
