package certificate

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// usagesOf lists the extended key usages that crt asks for.
func usagesOf(crt *cmapi.Certificate) []x509.ExtKeyUsage {
	_, usages, _ := cmpki.KeyUsagesForCertificateOrCertificateRequest(crt.Spec.Usages, crt.Spec.IsCA) // the spec has been validated
	return usages
}

// verify says why a client that trusts c's ca.crt refuses c, whatever the date, or is nil. With no
// ca.crt, as from a public CA, the client is taken to have the root.
func verify(c tlssecret.Content, usages []x509.ExtKeyUsage) error {
	switch {
	case c.SelfSigned || c.Chain.Reaches(c.CAs):
	case c.Unread != nil:
		return c.Unread
	case len(c.CAs) > 0:
		return fmt.Errorf("its chain ends at %q, whose issuer %q is not in its ca.crt", c.Chain.Root().Subject, c.Chain.Root().Issuer)
	}
	return c.Chain.CheckConstraints(usages)
}

// caveat is a shortcoming of a certificate that is Ready.
type caveat struct {
	*problem.Problem
	// expected tells that certlet will mend it in time, so that it needs no Warning.
	expected bool
}

// caveatsOf lists the clients that refuse c, and a CA that ends before it.
func caveatsOf(c tlssecret.Content, crt *cmapi.Certificate, caRenews bool) []caveat {
	var caveats []caveat
	for _, sentence := range c.Chain.Caveats(c.CAs, usagesOf(crt)) {
		caveats = append(caveats, caveat{Problem: problem.New("ClientsRefuse", "%s", sentence)})
	}
	if c.Unread != nil {
		caveats = append(caveats, caveat{Problem: problem.New("UnreadCertificate", "Clients leave a part of its Secret out: %v", c.Unread)})
	}
	if ca := pki.Certificates(c.Chain).FirstToExpire(); ca != c.Leaf() {
		renewal, _ := renewalTime(c, &crt.Spec)
		caveats = append(caveats, caveat{
			Problem:  problem.New("OutlivesCA", "It outlives its CA certificate %q, and stops working at %s unless that CA is renewed", ca.Subject, ca.NotAfter.UTC().Format(time.RFC3339)),
			expected: caRenews || !renewal.IsZero() && renewal.Before(ca.NotAfter),
		})
	}
	return caveats
}

// caRenews reports whether the issuing CA is kept by a Certificate, and so is replaced before it ends.
func (p *pass) caRenews(ctx context.Context) bool {
	if p.signer == nil || p.signer.Certificate == "" {
		return false
	}
	key := client.ObjectKey{Namespace: p.signer.Secret.Namespace, Name: p.signer.Certificate}
	return p.Cluster.Get(kube.Untracked(ctx), key, new(cmapi.Certificate), client.UnsafeDisableDeepCopy) == nil
}

// earlyEnd is when c's chain ends, if that is before its leaf does, and otherwise zero.
func earlyEnd(c tlssecret.Content) time.Time {
	if c.Chain == nil || !c.Chain.End().Before(c.Leaf().NotAfter) {
		return time.Time{}
	}
	return c.Chain.End()
}

// readyMessage begins as cert-manager's does.
func readyMessage(caveats []caveat) string {
	ready := problem.New("Ready", "Certificate is up to date and has not expired")
	for _, c := range caveats {
		ready = explained(ready, c.Problem)
	}
	return ready.Message
}

// newCaveats lists the Warnings that go with a change of status. A caveat can be meant, and may
// last for years, so it gets one for each certificate, and is otherwise left to the Ready condition.
func newCaveats(caveats []caveat, before, after *cmapi.Certificate) []*problem.Problem {
	was, is := certstatus.Condition(before, cmapi.CertificateConditionReady), certstatus.Condition(after, cmapi.CertificateConditionReady)
	if is.Status != cmmeta.ConditionTrue || was.Message == is.Message && statusRevision(before) == statusRevision(after) {
		return nil
	}
	var warnings []*problem.Problem
	for _, c := range caveats {
		if !c.expected {
			warnings = append(warnings, c.Problem)
		}
	}
	return warnings
}
