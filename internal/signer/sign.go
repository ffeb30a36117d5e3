// Package signer signs certificates for the issuers that certlet serves:
// cert-manager's selfSigned and ca, and certlet's own. Every certificate that
// certlet issues, on the direct or the request path, comes from Signer.Sign. A certlet
// issuer's own root is made by package authority, and a temporary certificate by
// cert-manager's library.
package signer

import (
	"context"
	"crypto"
	"crypto/x509"
	"time"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
)

// Signer is an issuer that is ready to sign.
type Signer struct {
	// Issuer is the issuer's kind and quoted name, for messages.
	Issuer string
	// CA is nil for a selfSigned issuer.
	CA *rotation.IssuingCA
	// Secret holds the CA, if there is one.
	Secret client.ObjectKey
	// Certificate names what that Secret was issued for, if anything.
	Certificate string
	// Unread reports a part of the CA Secret that certlet cannot read and can sign without, or is nil.
	Unread *problem.Problem

	caKey   crypto.Signer
	profile profile
}

// profile is what one type of issuer adds to a certificate, or refuses in one.
type profile interface {
	// apply returns the certificate to sign in place of template, which it may change.
	apply(template *x509.Certificate, request Request, now time.Time) (*x509.Certificate, error)
	// refusal says why the issuer's policy would not sign the like of leaf for namespace, or is nil.
	refusal(leaf *x509.Certificate, namespace string) error
}

// Sign issues a certificate that is valid from now. Classify tells how to handle its
// errors.
func (s *Signer) Sign(ctx context.Context, request Request, now time.Time) (pki.Chain, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	template, err := s.Draft(request, now)
	if err != nil {
		return nil, err
	}
	if s.CA == nil {
		return selfSign(ctx, template, request.Key)
	}
	chain, err := pki.KeyPair{Key: s.caKey, Chain: s.CA.Chain}.Sign(template)
	if err != nil {
		return nil, signingError(err)
	}
	if err := chain.CheckConstraints(template.ExtKeyUsage); err != nil {
		fault := problem.New(ReasonConstrained, "Clients would refuse this certificate from %s: %v. Change the request, or use another CA", s.Issuer, err)
		if request.PodIdentity != nil {
			return nil, fault // the issuer may get another CA, and a denial would be final even for a running pod
		}
		return nil, Permanentf(fault.Reason, "%s", fault.Message)
	}
	return chain, nil
}

// Draft returns the certificate that Sign would sign, or the issuer's refusal.
func (s *Signer) Draft(request Request, now time.Time) (*x509.Certificate, error) {
	if request.Duration <= 0 {
		return nil, Permanentf(ReasonInvalidRequest, "The request is invalid: the duration is %s, and must be positive", request.Duration)
	}
	dated := *request.Template
	dated.NotBefore, dated.NotAfter = now, now.Add(request.Duration)
	if old := request.Predecessor; old != nil && old.IsCA && dated.IsCA {
		if same, _ := cmpki.PublicKeysEqual(old.PublicKey, dated.PublicKey); same {
			dated.SubjectKeyId = old.SubjectKeyId // what the CA has signed names it so, whichever hash made it
		}
	}
	return s.profile.apply(&dated, request, now)
}

// ReasonConstrained is for a certificate that breaks a constraint of its CA.
const ReasonConstrained = "CAConstraint"

// Presented lists what the server of a chain from Sign sends.
func (s *Signer) Presented(chain pki.Chain) pki.Certificates {
	if s.CA == nil {
		return chain.Presented()
	}
	return s.CA.Presented(chain.Leaf())
}

// RenewalRefusal returns the Problem that a renewal of leaf, in namespace, would meet in
// the issuer's policy as it is now, or nil.
func (s *Signer) RenewalRefusal(leaf *x509.Certificate, namespace string) *problem.Problem {
	if err := s.profile.refusal(leaf, namespace); err != nil {
		return problem.New("RenewalRefused", "%s will refuse the next renewal: %v. Change the Certificate, or the issuer's spec.allow", s.Issuer, err)
	}
	return nil
}

// Roots lists what the reader of a chain from Sign should trust, its own root first.
func (s *Signer) Roots(chain pki.Chain) pki.Certificates {
	if s.CA == nil {
		return pki.Certificates(chain)
	}
	return s.CA.Roots()
}

func selfSign(ctx context.Context, template *x509.Certificate, keyOf KeyFunc) (pki.Chain, error) {
	if keyOf == nil {
		return nil, Permanentf(ReasonInvalidRequest, "A selfSigned issuer needs the request's private key; use another issuer")
	}
	key, err := keyOf(ctx)
	if err != nil {
		return nil, err
	}
	chain, err := pki.SelfSign(template, key)
	return chain, signingError(err)
}

// signingError makes err Permanent: with the key in memory, only the template can make
// signing fail.
func signingError(err error) error {
	if err == nil {
		return nil
	}
	return &classified{class: Permanent, fault: problem.New("SigningError", "The request cannot be signed: %v", err), cause: err}
}
