package doctor

import (
	"crypto/fips140"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
)

const (
	// A certificate that nothing is known to renew is a warning in its last month.
	expiryWarning = 30 * 24 * time.Hour
	// It is a failure in its last week, or its last tenth if that is shorter: some operators
	// renew their own one-week certificates with a day to spare.
	expiryFailure      = 7 * 24 * time.Hour
	expiryFailureShare = 10
	// A program that renews its own certificate gets until the last quarter of its life to do so.
	selfRenewalShare = 4

	// refreshGrace is how long a kubelet may take to refresh a pod certificate that is due: it adds up
	// to five minutes at random, looks every two, and then has to update the files.
	refreshGrace = 10 * time.Minute

	replaceCA = "Replace the CA: add the new one to the caBundle first, then reissue the serving certificate under it."
)

// verify does the API server's verification, but reports every fault where crypto/x509 stops at
// the first.
func (c call) verify(seen observedChain) []Finding {
	if c.SkipVerify {
		return nil
	}
	leaf := seen.chain[0]
	findings := c.checkName(seen)
	if !seen.renewsInTime(c.now) {
		for _, f := range c.checkDates(leaf, seen.String(), seen.secret.howToReissue()) {
			if seen.secret != nil && f.Reason != NotYetValid {
				f.Source = c.blameCertificate(seen.secret, seen.secret.object())
			}
			findings = append(findings, f)
		}
	}
	if len(c.roots) == 0 {
		return findings
	}
	if f, found := c.checkDistrust(seen); found {
		return append(findings, f)
	}
	path, err := bestPath(seen.chain, c.roots, c.now)
	switch {
	case err != nil && !signedByAny(seen.chain, c.roots):
		return append(findings, c.wrongCA(seen))
	case err != nil:
		return append(findings, Finding{
			Reason: Rejected, Status: Failing,
			Cause: fmt.Sprintf("%s comes from a CA in the caBundle, but the API server rejects it: %v.", seen, err),
			Fix:   "Issue one that allows server auth, is signed with SHA-256 or better, and keeps within its CA's constraints.",
		})
	}
	for _, ca := range path[1:] {
		// A CA that outlasts the leaf is the next leaf's concern.
		if ca.NotAfter.Before(leaf.NotAfter) || !validAt(ca, c.now) {
			findings = append(findings, c.checkDates(ca, "The CA "+identify(ca), replaceCA)...)
		}
	}
	c.proof.add(seen, firstExpiry(path))
	return findings
}

// renewsInTime reports whether a short life is no cause for alarm. A server that keeps its
// certificate in no Secret that doctor finds makes its own, and gets until the last quarter
// to do so: cert-manager's webhook has one for a week, and replaces it with a third to spare.
func (seen observedChain) renewsInTime(now time.Time) bool {
	leaf := seen.chain[0]
	if seen.secret != nil {
		return seen.secret.Certificate.renewsInTime(leaf, now)
	}
	spare := leaf.NotAfter.Sub(leaf.NotBefore) / selfRenewalShare
	if seen.fromKubelet {
		spare = min(spare, leaf.NotAfter.Sub(podcert.RefreshAt(leaf.NotBefore, leaf.NotAfter))-refreshGrace)
	}
	return validAt(leaf, now) && leaf.NotAfter.Sub(now) > spare
}

func (c call) checkName(seen observedChain) []Finding {
	leaf, host := seen.chain[0], c.Backend.Host
	if leaf.VerifyHostname(host) == nil {
		return nil
	}
	names := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	f := Finding{
		Reason: MissingName, Status: Failing,
		Cause: fmt.Sprintf("%s lacks the name %s. It is valid for %s.", seen, host, list(names)),
		Fix:   fmt.Sprintf("Issue it again with %s among its subject alternative names.", host),
	}
	if len(names) == 0 {
		f.Cause = fmt.Sprintf("%s lacks the name %s. It has no subject alternative names, and a common name does not count.", seen, host)
	}
	if seen.secret != nil && seen.secret.Certificate != nil {
		f.Fix = fmt.Sprintf("Add %s to the names in Certificate %s/%s.", host, seen.secret.Namespace, seen.secret.Certificate.Name)
	} else if seen.secret == nil && seen.fromKubelet {
		f.Fix = fmt.Sprintf("List %s in %s, among the userAnnotations of the pods' podCertificate volume.", c.Backend.Service.Name, certletv1.ServicesAnnotation)
	}
	return []Finding{f}
}

func (c call) checkDates(cert *x509.Certificate, subject, fix string) []Finding {
	left := cert.NotAfter.Sub(c.now)
	switch {
	case c.now.Before(cert.NotBefore):
		return []Finding{{
			Reason: NotYetValid, Status: Failing,
			Cause: fmt.Sprintf("%s is not valid until %s.", subject, when(cert.NotBefore, c.now)),
			Fix:   "Compare the clocks of the signer, the control plane and this machine.",
		}}
	case left < 0:
		return []Finding{{Reason: Expired, Status: Failing, Cause: fmt.Sprintf("%s expired at %s.", subject, when(cert.NotAfter, c.now)), Fix: fix}}
	case left < expiryWarning:
		return []Finding{{
			Reason: ExpiresSoon, Status: expiryStatus(cert, c.now),
			Cause: fmt.Sprintf("%s expires at %s.", subject, when(cert.NotAfter, c.now)),
			Fix:   fix,
		}}
	}
	return nil
}

// expiryStatus is that of a certificate which nothing is known to renew.
func expiryStatus(cert *x509.Certificate, now time.Time) Status {
	return failingIf(cert.NotAfter.Sub(now) < min(expiryFailure, cert.NotAfter.Sub(cert.NotBefore)/expiryFailureShare))
}

// bestPath builds a path from chain to roots whatever the dates, so that an expired CA is not
// mistaken for a foreign one. Of several paths it takes one that is valid now and lasts longest.
func bestPath(chain, roots []*x509.Certificate, now time.Time) ([]*x509.Certificate, error) {
	originals := map[*x509.Certificate]*x509.Certificate{}
	undated := func(c *x509.Certificate) *x509.Certificate {
		clone := *c
		clone.NotBefore, clone.NotAfter = now, now
		originals[&clone] = c
		return &clone
	}
	opts := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: now}
	for _, root := range roots {
		opts.Roots.AddCert(undated(root))
	}
	for _, intermediate := range chain[1:] {
		opts.Intermediates.AddCert(undated(intermediate))
	}
	// The question is what the API server accepts, whatever GODEBUG says in this process.
	var paths [][]*x509.Certificate
	var err error
	fips140.WithoutEnforcement(func() { paths, err = undated(chain[0]).Verify(opts) })
	if err != nil {
		return nil, err
	}
	var best []*x509.Certificate
	for _, undatedPath := range paths {
		path := make([]*x509.Certificate, len(undatedPath))
		for i, c := range undatedPath {
			path[i] = originals[c]
		}
		if best == nil || outranks(
			[]bool{allValidAt(path, now), firstExpiry(path).After(firstExpiry(best))},
			[]bool{allValidAt(best, now), false},
		) {
			best = path
		}
	}
	return best, nil
}

// signedByAny reports whether one of roots is in chain or signed a part of it, ignoring every
// constraint.
func signedByAny(chain, roots []*x509.Certificate) bool {
	for _, c := range chain {
		for _, root := range roots {
			if c.Equal(root) || pki.SignedBy(c, root) {
				return true
			}
		}
	}
	return false
}

func validAt(c *x509.Certificate, t time.Time) bool {
	return !t.Before(c.NotBefore) && !t.After(c.NotAfter)
}

func allValidAt(path []*x509.Certificate, t time.Time) bool {
	return !slices.ContainsFunc(path, func(c *x509.Certificate) bool { return !validAt(c, t) })
}

func firstExpiry(path []*x509.Certificate) time.Time {
	return pki.Certificates(path).FirstToExpire().NotAfter
}
