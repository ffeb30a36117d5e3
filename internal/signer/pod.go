package signer

import (
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"net/url"
	"time"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
)

// ForPod asks for a pod certificate, which is for server and client use.
func ForPod(identity podcert.Identity, clusterDomain string, key crypto.PublicKey, lifetime time.Duration) Request {
	template := &x509.Certificate{
		PublicKey: key, DNSNames: identity.DNSNames, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if _, isRSA := key.(*rsa.PublicKey); isRSA {
		template.KeyUsage |= x509.KeyUsageKeyEncipherment
	}
	return Request{Template: template, Duration: lifetime, Namespace: identity.Namespace, PodIdentity: identity.URI(clusterDomain)}
}

// applyForPod is apply for a pod certificate. Kubernetes vouches for the pod's account, so its
// identity needs no rule, and only an issuer's own spec.allow can leave it out. A Certificate
// that asks for the same URI has no such witness, and is judged as any other name.
func (p certletProfile) applyForPod(template *x509.Certificate, request Request, now time.Time) (*x509.Certificate, error) {
	policy := policyFor(p.issuer, request.Namespace, p.clusterDomain)
	if p.issuer.GetSpec().Allow == nil && policy != nil {
		policy.allow.URIs = []string{request.PodIdentity.String()}
	}
	if policy == nil || policy.allowsURI(request.PodIdentity) {
		template.URIs = []*url.URL{request.PodIdentity}
	} else if len(template.DNSNames) == 0 {
		return nil, Permanentf(reasonRefused, "%s refuses a certificate with no name: the pod lists no Service, and %v. List one, or change the issuer's spec.allow",
			authority.Describe(p.issuer), policy.refuse("URI", request.PodIdentity.String(), "uris", policy.allow.URIs))
	}
	template, err := p.allowed(policy, template)
	if err != nil {
		return nil, err
	}
	var longEnough bool
	if template.NotBefore, template.NotAfter, longEnough = podcert.Validity(now, request.Duration, p.chain.End()); !longEnough {
		return nil, problem.New("IssuerNotReady", "The CA of %s ends at %s, and a pod certificate must last an hour. Its next CA will sign; supply one, or if this recurs raise the issuer's spec.root.duration",
			authority.Describe(p.issuer), p.chain.End().UTC().Format(time.RFC3339))
	}
	return template, nil
}
