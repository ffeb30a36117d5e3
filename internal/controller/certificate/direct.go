package certificate

import (
	"crypto"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	"github.com/certlet/certlet/internal/controller/issuer"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// attempt is how far the making of a candidate has come.
type attempt struct {
	candidate *candidate
	// failure ends the attempt. counted and keySecret are as in an outcome.
	failure   *problem.Problem
	counted   bool
	keySecret string
	retry     time.Time
	// key is the one that a pending request is for.
	key crypto.Signer
}

// signDirectly is the direct path. A candidate that has to wait for trust stays
// in memory only: after a crash its root is withdrawn, and another is made.
func (p *pass) signDirectly(signer *issuer.Signer) (attempt, error) {
	if c := p.memory.candidate; c != nil && signer.IssuingCA == nil && validateIssued(c.content, p.crt, p.Now) == nil && !keyIsDistrusted(c.key, p.crt, p.current) {
		return attempt{candidate: c}, nil
	}
	key, err := p.nextKey()
	if key == nil {
		return attempt{}, err
	}
	c, fault := sign(p.crt, signer, key, p.Now)
	if fault != nil {
		return attempt{failure: fault, retry: p.Now.Add(issuer.ProblemRecheck)}, nil
	}
	if signer.IssuingCA == nil {
		p.memory.candidate = c
	}
	return attempt{candidate: c}, nil
}

// sign makes a candidate by way of the same request that the request path sends.
func sign(crt *cmapi.Certificate, signer *issuer.Signer, key crypto.Signer, now time.Time) (*candidate, *problem.Problem) {
	failed := func(err error) (*candidate, *problem.Problem) {
		if fault := problem.From(err); fault != nil {
			return nil, &problem.Problem{Reason: reasonFailed, Message: fault.Message}
		}
		return nil, problem.New(reasonFailed, "The certificate cannot be signed: %v. Correct the spec", err)
	}
	spec, err := pki.RequestSpec(crt, key)
	if err != nil {
		return failed(err)
	}
	request, err := pki.NewRequest(&spec)
	if err != nil {
		return failed(err)
	}
	chain, err := signer.Sign(request, key, now)
	if err != nil {
		return failed(err)
	}
	keyPEM, err := encodeKey(crt, key)
	if err != nil {
		return failed(err)
	}
	c := &candidate{newContent(keyPEM, chain.Presented().PEM(), pki.PEM(chain.Root())), now}
	if fault := validateIssued(c.content, crt, now); fault != nil {
		return nil, fault
	}
	return c, nil
}

// wantsTemporary reports whether crt asks for a stand-in and has nothing better.
func wantsTemporary(crt *cmapi.Certificate, current content) bool {
	return current.unreadable != nil && crt.Annotations[cmapi.IssueTemporaryCertificateAnnotation] == "true"
}

// temporaryContent is a certificate from a throwaway CA, with which a server
// can start before its real one is issued.
func temporaryContent(crt *cmapi.Certificate, current content, key crypto.Signer) (content, error) {
	keyPEM, err := encodeKey(crt, key)
	if err != nil {
		return content{}, err
	}
	certPEM, err := cmpki.GenerateLocallySignedTemporaryCertificate(crt, keyPEM)
	if err != nil {
		return content{}, err
	}
	c := newContent(keyPEM, certPEM, nil)
	if c.unreadable != nil {
		return content{}, c.unreadable
	}
	c.owner, c.history = crt.Name, current.history
	return c, nil
}
