package authority

import (
	"crypto/x509"
	"slices"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// WithRequests returns the CA with a distrust request for each of its roots that the
// issuer's annotation names. Once stored, a request outlives the annotation and the issuer.
func (s State) WithRequests(issuer Issuer, now time.Time) State {
	return s.withHistory(s.History().WithRequests(rotation.DistrustAnnotationIn(issuer.GetAnnotations()), s.Signing.Root(), now))
}

// WithOrphans returns the CA with those of the published roots that it has no record of. Which
// of them were supplied is known only from the issuer's status.
func (s State) WithOrphans(issuer Issuer, published pki.Certificates, now time.Time) State {
	s = s.withHistory(s.History().WithOrphans(published, s.Signing.Root(), now))
	for _, orphan := range s.keyless.Orphaned {
		if slices.ContainsFunc(issuer.GetStatus().Roots, func(shown certletv1.RootStatus) bool {
			return shown.Supplied && shown.Fingerprint == pki.Fingerprint(orphan.Root)
		}) {
			s = s.under(orphan.Root)
		}
	}
	return s
}

// maxRootDER is well above the size of any root that certlet makes.
const maxRootDER = 2 << 10

// CouldHaveMade reports whether root has the name and the form of issuer's roots.
func CouldHaveMade(issuer Issuer, root *x509.Certificate) bool {
	return len(root.Raw) <= maxRootDER && len(root.Subject.Names) == 1 && root.Subject.CommonName == rootCommonName(issuer) && root.KeyUsage == rootKeyUsage
}

func (s State) distrusting() bool { return s.keyless.Distrusts().Rejects(s.Signing.Root()) }

// announcement has the distrusts of the CA's own roots. A company's root that it has only been
// under is not its to take from the other issuers in its reach.
func (s State) announcement() rotation.Distrusts {
	own := func(all rotation.DistrustedRoots) rotation.DistrustedRoots {
		return slices.DeleteFunc(slices.Clone(all), func(entry rotation.DistrustedRoot) bool { return slices.Contains(s.foreign, entry.Fingerprint) })
	}
	return rotation.Distrusts{Requested: own(s.keyless.Requested), Distrusted: own(s.keyless.Distrusted)}.Announcement(s.Signing.Root())
}
