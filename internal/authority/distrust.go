package authority

import (
	"crypto/x509"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// WithRequests returns the CA with a distrust request for each of its roots that the
// issuer's annotation names. Once stored, a request outlives the annotation and the issuer.
func (s State) WithRequests(issuer Issuer, now time.Time) State {
	return s.withHistory(s.History().WithRequests(rotation.DistrustAnnotationIn(issuer.GetAnnotations()), s.Signing.Cert(), now))
}

// WithOrphans returns the CA with those of the published roots that it has no record of.
func (s State) WithOrphans(published pki.Certificates, now time.Time) State {
	return s.withHistory(s.History().WithOrphans(published, s.Signing.Cert(), now))
}

// maxRootDER is well above the size of any root that certlet makes.
const maxRootDER = 2 << 10

// CouldHaveMade reports whether root has the name and the form of issuer's roots.
func CouldHaveMade(issuer Issuer, root *x509.Certificate) bool {
	return len(root.Raw) <= maxRootDER && len(root.Subject.Names) == 1 && root.Subject.CommonName == rootCommonName(issuer) && root.KeyUsage == rootKeyUsage
}

func (s State) distrusting() bool { return s.keyless.Requested.Has(s.Signing.Cert()) }

// announcement has all of the CA's distrusts, since it knows no roots but its own.
func (s State) announcement() rotation.Distrusts {
	return s.keyless.Distrusts().Announcement(s.Signing.Cert())
}
