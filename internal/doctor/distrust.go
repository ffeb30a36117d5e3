package doctor

import (
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// Announcement is the distrusts of one CA.
type Announcement struct {
	// Reach is the namespace in which they hold, or empty for all.
	Reach string
	rotation.Distrusts
}

// announced joins the distrusts that hold in a namespace. A CA announces no request for the root
// that it still signs under, so during Trust only an issuer's annotation shows what is coming.
func (j *judge) announced(namespace string) rotation.Distrusts {
	var all rotation.Distrusts
	for _, a := range j.Announcements {
		if a.Reach == "" || a.Reach == namespace {
			all = all.Join(a.Distrusts)
		}
	}
	for _, i := range j.Issuers {
		if i.Distrust == "" || i.Namespace != "" && i.Namespace != namespace {
			continue
		}
		prefixes, _ := pki.ParseFingerprints(i.Distrust)
		for _, root := range i.Roots {
			if slices.ContainsFunc(prefixes, func(p pki.FingerprintPrefix) bool { return p.Matches(pki.Fingerprint(root)) }) {
				all.Requested = all.Requested.With(root)
			}
		}
	}
	return all
}

// A cutOff is a distrust that makes clients reject a chain, or will.
type cutOff struct {
	// reason is DistrustPending or Distrusted.
	reason Reason
	// clause completes "The certificate ...".
	clause string
}

// awaitingReissue is for a server whose Secret has yet to leave the root. Every server under that
// root is in this state for some minutes, so the words name none.
func (c cutOff) awaitingReissue() Finding {
	return Finding{
		Reason: DistrustPending, Status: Warning, Cause: "The certificate in use " + c.clause,
		Fix: "Its Secret is about to be reissued. If the program does not reload its files, restart it as soon as that has happened.",
	}
}

// findCutOff judges a chain that is served in namespace to clients that trust the given roots.
// s is the Secret that the server should serve, or nil.
func (j *judge) findCutOff(chain, trusted pki.Certificates, namespace string, s *Secret) (cutOff, bool) {
	announced, known := j.announced(namespace), chain
	all := announced
	if s != nil {
		all, known = all.Join(s.Distrusts), known.With(s.CA...).With(s.DistrustedRoot)
	}
	isAbove := func(root *x509.Certificate) bool { return signedByAny(chain, pki.Certificates{root}) }

	if i := slices.IndexFunc(trusted, isAbove); i >= 0 {
		requested := slices.DeleteFunc(all.Requested, func(r rotation.DistrustedRoot) bool { return r.Deferred })
		if signedByAny(chain, trusted.Without(requested.Has)) {
			return cutOff{}, false
		}
		return cutOff{DistrustPending, fmt.Sprintf("is under root %s, which is being distrusted. Clients will reject it once that root leaves their bundles.", identify(trusted[i]))}, true
	}
	for _, root := range known {
		if all.Distrusted.Has(root) && isAbove(root) {
			return cutOff{Distrusted, fmt.Sprintf("is under root %s, which has been distrusted and has left the bundles.", identify(root))}, true
		}
	}
	if s == nil || len(s.CA) == 0 || signedByAny(chain, s.CA) {
		return cutOff{}, false
	}
	// Once the Secret has moved on, only the root's fingerprint is left, and no signature can be checked.
	// But a Secret keeps each earlier root in ca.crt until that expires or is distrusted.
	suspects := s.Distrusts.Distrusted
	if s.FromCertlet {
		suspects = slices.Concat(suspects, announced.Distrusted)
	}
	var fingerprints []string
	for _, root := range suspects {
		if root.Since.IsZero() || root.Since.After(chain[0].NotBefore) {
			fingerprints = append(fingerprints, fmt.Sprintf("%.12s", root.Fingerprint))
		}
	}
	if len(fingerprints) == 0 || pki.Expired(chain[0], j.now) {
		return cutOff{}, false
	}
	return cutOff{Distrusted, fmt.Sprintf("was signed by %s, which has left the Secret's ca.crt and the bundles: %s was distrusted.",
		signerOf(pki.Chain(chain)), "root "+list(distinct(fingerprints)))}, true
}

// checkDistrust finds a distrust that cuts off a chain that a webhook serves, or is meant to.
func (c call) checkDistrust(seen observedChain) (Finding, bool) {
	intended, _ := c.intended()
	cut, found := c.findCutOff(seen.chain, c.roots, c.Backend.Service.Namespace, intended.secret)
	f := Finding{Reason: cut.reason, Status: Failing, Cause: seen.String() + " " + cut.clause, Fix: seen.secret.howToReissue()}
	switch s := seen.secret; {
	case !found:
	case s == nil && seen.fromKubelet:
		f.Status = failingIf(cut.reason == Distrusted)
		f.Fix = "A new pod gets a certificate under the new root, once that signs. Replace the pods then: " + deletePods(seen.namespace, seen.pods)
	case s == nil || s.Certificate == nil:
	case s.Certificate.symptom(c.now) != "" && !s.Certificate.justBegun(c.now):
		f.Fix = "Find out why its Certificate is not reissued: " + s.Certificate.object().describe()
		if cut.reason == Distrusted {
			f.Source = s.Certificate.object()
		}
	case cut.reason == DistrustPending:
		f = cut.awaitingReissue()
	}
	return f, found
}
