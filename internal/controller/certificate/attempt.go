package certificate

import (
	"crypto"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/utils/ptr"

	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
)

// attempt is the state of the effort to get a new certificate, as of this pass.
type attempt struct {
	// queuedUntil is set while the Certificate waits for its turn in a Switch.
	queuedUntil time.Time
	// key is the private key of the pending CertificateRequest, and keySecret names the
	// Secret that stores it.
	key       crypto.Signer
	keySecret string
	candidate *candidate

	// issuanceErr ends the attempt, and retry is when to make another. uncounted tells
	// that a CertificateRequest has failed and that status.failedIssuanceAttempts does not
	// include that failure yet.
	issuanceErr *problem.Problem
	uncounted   bool
	retry       time.Time
}

// candidate is a certificate that has passed validateIssued, and is not stored yet.
type candidate struct {
	tlssecret.Content
	signed time.Time
	// keptIn names the Secret that holds a self-signed one meanwhile, if any does.
	keptIn string
}

// newCandidate returns a Problem for an issuer's answer that must not be stored.
func (p *pass) newCandidate(files tlssecret.Files) (*candidate, *problem.Problem) {
	c := &candidate{Content: tlssecret.Parse(files), signed: p.Now}
	if p.signer != nil {
		c.Content = c.UnderFirstRoot()
	}
	c.Content = c.At(p.Now)
	if fault := validateIssued(c.Content, p.crt, p.Now); fault != nil {
		return nil, fault
	}
	if p.signer == nil {
		c.CertPEM = c.Chain.Order(c.CertPEM)
	}
	if p.distrusts.forbids(p.current, c.Root) {
		return nil, signer.UnderDistrustedRoot("The CA of the issuer's answer", c.Root)
	}
	return c, nil
}

// pendingKeySecret names the Secret with the key of crt's pending request, if it has one.
func pendingKeySecret(crt *cmapi.Certificate) string {
	return ptr.Deref(crt.Status.NextPrivateKeySecretName, "")
}
