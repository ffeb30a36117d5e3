package certletissuer

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
)

const (
	// trialLife is how long a trial is reused, as a Trust step can have many passes and many leaves.
	trialLife = 10 * time.Second
	// maxLastChance bounds the end of a CA's life in which any successor is better than none.
	maxLastChance = 24 * time.Hour
)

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
			fault, err := r.tryLeaves(kube.Untracked(ctx), issuer, state, supply.CA.Chain, now)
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
