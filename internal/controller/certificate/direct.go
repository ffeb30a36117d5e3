package certificate

import (
	"context"
	"crypto"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
)

// signDirectly is the direct path. A self-signed candidate that has to wait for Trust stays in
// memory. Unless it is kept as well, a crash withdraws its root, and another is made.
func (p *pass) signDirectly(ctx context.Context) (_ attempt, err error) {
	selfSigned := p.signer.CA == nil
	if selfSigned && p.memory.candidate == nil {
		if p.memory.candidate, err = p.keptCandidate(ctx); err != nil {
			return attempt{}, err
		}
	}
	if c := p.memory.candidate; c != nil && selfSigned && p.stillFits(c) {
		return attempt{candidate: c, keySecret: c.keptIn}, nil
	}
	key, err := p.nextKey()
	if key == nil {
		return attempt{}, err
	}
	failed := func(fault *problem.Problem) (attempt, error) {
		return attempt{issuanceErr: fault, retry: p.Now.Add(signer.Recheck)}, nil
	}

	request, keyPEM, err := directRequest(p.crt, key)
	if err != nil {
		return failed(problem.New(reasonFailed, "The certificate cannot be signed: %v. Correct the spec", err))
	}
	request.Predecessor = p.current.Leaf()
	chain, err := p.signer.Sign(ctx, request, p.Now)
	if err != nil && signer.Classify(err) == signer.Permanent {
		return failed(&problem.Problem{Reason: reasonFailed, Message: problem.From(err).Message})
	} else if err != nil {
		return attempt{}, err // a root that has expired is about to be replaced, which is no failure
	}
	c, fault := p.newCandidate(tlssecret.Files{KeyPEM: keyPEM, CertPEM: p.signer.Presented(chain).PEM(), CAPEM: pki.PEM(chain.Root())})
	if fault != nil {
		return failed(fault)
	}
	if selfSigned {
		p.keep(ctx, c)
		p.memory.candidate = c
	}
	return attempt{candidate: c, keySecret: c.keptIn}, nil
}

// stillFits reports whether a self-signed candidate from an earlier pass may yet be stored.
// Its root is distrusted if another leader has withdrawn it meanwhile.
func (p *pass) stillFits(c *candidate) bool {
	d := p.allDistrusts()
	return validateIssued(c.Content, p.crt, p.Now) == nil && !d.Distrusted.Has(c.Root) && !keyIsDistrusted(c.Key, p.current, d)
}

// directRequest builds the signer's request from the CSR that the request path would
// send, so that both paths give the same certificate.
func directRequest(crt *cmapi.Certificate, key crypto.Signer) (request signer.Request, keyPEM []byte, err error) {
	spec, err := pki.RequestSpec(crt, key)
	if err != nil {
		return request, nil, err
	}
	if request, err = signer.FromCSR(&spec, crt.Namespace); err != nil {
		return request, nil, err
	}
	request.Key = func(context.Context) (crypto.Signer, error) { return key, nil }
	keyPEM, err = encodeKey(crt, key)
	return request, keyPEM, err
}
