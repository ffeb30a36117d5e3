package signer

import (
	"context"
	"crypto/x509"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

func (r *Resolver) resolveCertlet(ctx context.Context, namespace string, ref cmmeta.IssuerReference) (*Signer, error) {
	if ref == issuerref.Default {
		if err := r.Authorities.EnsureDefault(ctx); err != nil {
			return nil, err
		}
	}
	issuer, state, err := r.Authorities.Open(ctx, namespace, ref)
	if err != nil {
		return nil, err
	}
	if root := state.Signing.Root(); state.History().Distrusted.Has(root) {
		return nil, UnderDistrustedRoot("The CA of "+authority.Describe(issuer), root)
	}
	return r.ForCertlet(issuer, state), nil
}

// ForCertlet returns the signer of a certlet issuer whose CA has been read.
func (r *Resolver) ForCertlet(issuer authority.Issuer, state authority.State) *Signer {
	return &Signer{
		Issuer: authority.Describe(issuer), Secret: r.Authorities.SecretKey(issuer), caKey: state.Signing.Key,
		CA:      state.IssuingCA(issuer, r.TrustSettle),
		profile: certletProfile{issuer: issuer, chain: state.Signing.Chain, clusterDomain: r.ClusterDomain},
	}
}

// certletProfile signs what the issuer's policy allows, for no longer than its chain lasts.
type certletProfile struct {
	issuer        authority.Issuer
	chain         pki.Chain
	clusterDomain string
}

func (p certletProfile) apply(template *x509.Certificate, request Request, now time.Time) (*x509.Certificate, error) {
	if err := p.chain.CheckDates(now); err != nil {
		return nil, problem.New("IssuerNotReady", "The CA of %s cannot sign: %v. See the issuer's status", authority.Describe(p.issuer), err)
	}
	if request.PodIdentity != nil {
		return p.applyForPod(template, request, now)
	}
	template, err := p.allowed(policyFor(p.issuer, request.Namespace, p.clusterDomain), template)
	if err != nil {
		return nil, err
	}
	if end := p.chain.End(); template.NotAfter.After(end) {
		template.NotAfter = end
	}
	template.NotBefore = validFrom(request.Certificate, template.NotAfter, now)
	return template, nil
}

// reasonRefused is for a request that an issuer's policy does not allow.
const reasonRefused = "Refused"

// allowed returns what policy, which may be nil, makes of template.
func (p certletProfile) allowed(policy *policy, template *x509.Certificate) (*x509.Certificate, error) {
	if policy == nil {
		return template, nil
	}
	template, err := policy.apply(template)
	if err != nil {
		return nil, Permanentf(reasonRefused, "%s refuses: %v. Change the request, or the issuer's spec.allow", authority.Describe(p.issuer), err)
	}
	return template, nil
}

func (p certletProfile) refusal(leaf *x509.Certificate, namespace string) error {
	policy := policyFor(p.issuer, namespace, p.clusterDomain)
	if policy == nil {
		return nil
	}
	asked := *leaf
	asked.ExtraExtensions = leaf.Extensions // where a request has its alternative names
	_, err := policy.apply(&asked)
	return err
}

// validFrom returns a leaf's notBefore. It is backdated for clock skew, unless that
// would make the leaf due for renewal at once. cert-manager counts the backdating as
// lifetime: for a leaf that its root's expiry has cut to just under renewBefore, it
// would find the renewal time past, and request another leaf without end.
func validFrom(crt *cmapi.Certificate, notAfter, now time.Time) time.Time {
	backdated := now.Add(-pki.ClockSkew)
	if crt == nil {
		return backdated
	}
	due := func(notBefore time.Time) time.Time {
		// Only renewal windows can make this fail.
		at, _ := cmpki.RenewalTime(notBefore, notAfter, crt.Spec.RenewBefore, crt.Spec.RenewBeforePercentage, nil)
		return at.Time
	}
	if at := due(backdated); at.Before(now.Add(pki.ClockSkew)) && at.Before(due(now)) {
		return now
	}
	return backdated
}
