package doctor

import (
	"crypto/x509"
	"fmt"
	"slices"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// storedChain is a chain in a Secret that a server might be using.
type storedChain struct {
	secret *Secret
	Chain
}

func (stored storedChain) leaf() *x509.Certificate { return stored.Certificates[0] }

// storedChains lists the chains in the backend's Secrets. Of a Secret with a matching
// key pair it takes only that pair's chain, and not the CA files.
func (b Backend) storedChains() []storedChain {
	var storedChains []storedChain
	for i := range b.Secrets {
		s := &b.Secrets[i]
		paired := slices.ContainsFunc(s.Chains, func(c Chain) bool { return c.Pairing == KeyMatches })
		for _, chain := range s.Chains {
			if !paired || chain.Pairing == KeyMatches {
				storedChains = append(storedChains, storedChain{s, chain})
			}
		}
	}
	return storedChains
}

// intended picks the certificate that the server is meant to serve. Pods mount other certificates
// too, and an injection may name the CA's own Secret, so the keys' names and the annotations alone
// do not settle it.
func (c call) intended() (storedChain, bool) {
	b := c.Backend
	var best storedChain
	var bestRank []bool
	for _, stored := range b.storedChains() {
		s, leaf := stored.secret, stored.leaf()
		covers := leaf.VerifyHostname(b.Host) == nil
		served := slices.ContainsFunc(b.Pods, func(p Pod) bool { return len(p.Served) > 0 && p.Served[0].Equal(leaf) })
		// A certificate that does not cover the host may be for the pod's metrics or its
		// database. It is considered only if its Secret is both injected and mounted, or if
		// no pod was reached and the injection or the caBundle ties it to this entry.
		tied := s.Injected || signedByAny(stored.Certificates, c.roots)
		suspect := stored.Pairing == KeyMatches && forServers(leaf) && (s.Injected && s.Mounted || tied && !b.reached() && !b.PodCertificates)
		if !covers && !served && !s.Declared && !suspect {
			continue
		}
		rank := []bool{covers, s.Mounted, s.Declared, s.Injected, served, !leaf.IsCA, stored.Pairing == KeyMatches}
		if bestRank == nil || outranks(rank, bestRank) {
			best, bestRank = stored, rank
		}
	}
	return best, bestRank != nil
}

// matters is false for a Secret that a pod mounts for some other purpose.
func (s *Secret) matters(intended storedChain) bool {
	return s == intended.secret || s.Declared || s.Injected || s.Missing
}

// outranks compares two lists of criteria, the most important first.
func outranks(a, b []bool) bool {
	for i := range a {
		if a[i] != b[i] {
			return a[i]
		}
	}
	return false
}

func forServers(c *x509.Certificate) bool {
	if c.IsCA && len(c.DNSNames) == 0 {
		return false
	}
	return len(c.ExtKeyUsage) == 0 || slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
}

// reached reports whether any pod showed its certificate.
func (b Backend) reached() bool {
	return slices.ContainsFunc(b.Pods, func(p Pod) bool { return len(p.Served) > 0 })
}

func (c call) checkSecrets() []Finding {
	var findings []Finding
	for _, s := range c.Backend.Secrets {
		switch {
		case s.Missing && (s.Declared || s.Mounted):
			findings = append(findings, Finding{
				Reason: NoSecret, Status: Failing, Source: c.sourceOfMissing(&s),
				Cause: fmt.Sprintf("Secret %s does not exist, and no pod that needs it can start.", s),
				Fix:   s.howToCreate(),
			})
		case !s.Missing && len(s.Chains) == 0 && (s.Declared || s.Injected && s.Mounted):
			findings = append(findings, Finding{
				Reason: InvalidSecret, Status: Failing,
				Cause: fmt.Sprintf("Secret %s holds no PEM certificate under any key.", s),
				Fix:   s.howToCreate(),
			})
		}
	}
	if stored, ok := c.intended(); ok && stored.Pairing == KeyDiffers {
		findings = append(findings, Finding{
			Reason: InvalidSecret, Status: Failing,
			Cause: fmt.Sprintf("The certificate in Secret %s (%s) does not belong to the private key beside it, so no server can load them.", stored.secret, stored.Key),
			Fix:   "Write the key and the certificate together, from one issuance. " + stored.secret.howToReissue(),
		})
	}
	return findings
}

func (j *judge) sourceOfMissing(s *Secret) Object {
	if s.Declared && s.Certificate == nil {
		return j.blameController(true, Object{})
	}
	return j.blameCertificate(s, Object{})
}

func (s Secret) howToCreate() string {
	switch {
	case s.Certificate != nil:
		return "Find out why its Certificate is not issued: " + s.Certificate.object().describe()
	case s.Declared:
		return "An annotation asks for it. Check that certlet is running, and read its Events: " + kubectl(s.Namespace, "get", "events")
	}
	return "Create it, or run again whatever should have: a Certificate, a chart's hook or a job."
}

// howToReissue also serves a nil Secret: a certificate that the server got some other way.
func (s *Secret) howToReissue() string {
	switch {
	case s == nil:
		return "Make the server get a new certificate; one that generates its own usually does so when restarted."
	case s.Certificate != nil:
		return "Reissue it: " + command("certlet", "renew", "-n", s.Namespace, s.Certificate.Name)
	}
	return fmt.Sprintf("No Certificate keeps Secret %s: generate it again, or hand it to certlet with the annotations %s and %s.",
		s, certletv1.ServingSecretAnnotation, certletv1.AdoptAnnotation)
}
