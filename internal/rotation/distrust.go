package rotation

import (
	"cmp"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
)

// maxDistrusted bounds a root history's distrusted roots, which share one annotation
// with its previous and pending roots.
const maxDistrusted = 256

// DistrustedRoot is a root that has left the bundles ahead of its expiry. It is
// remembered until it expires, so that no merge brings it back.
type DistrustedRoot struct {
	Fingerprint string    `json:"fingerprint"`
	Until       time.Time `json:"until"`
}

// DistrustedRoots is a set of distrusted roots.
type DistrustedRoots []DistrustedRoot

// Has reports whether root is distrusted.
func (d DistrustedRoots) Has(root *x509.Certificate) bool {
	if len(d) == 0 || root == nil {
		return false
	}
	fingerprint := pki.Fingerprint(root)
	return slices.ContainsFunc(d, func(distrusted DistrustedRoot) bool { return distrusted.Fingerprint == fingerprint })
}

// With returns the set with root in it.
func (d DistrustedRoots) With(root *x509.Certificate) DistrustedRoots {
	return append(slices.Clip(d), DistrustedRoot{pki.Fingerprint(root), root.NotAfter.UTC()})
}

// tidy drops expired and repeated entries, and sorts the set so that the same roots
// always encode alike. Past maxDistrusted, those that expire first are dropped.
func (d DistrustedRoots) tidy(now time.Time) DistrustedRoots {
	d = slices.DeleteFunc(slices.Clone(d), func(distrusted DistrustedRoot) bool { return !now.Before(distrusted.Until) })
	slices.SortFunc(d, func(x, y DistrustedRoot) int {
		return cmp.Or(x.Until.Compare(y.Until), cmp.Compare(x.Fingerprint, y.Fingerprint))
	})
	d = slices.CompactFunc(d, func(x, y DistrustedRoot) bool { return x.Fingerprint == y.Fingerprint })
	return d[max(len(d)-maxDistrusted, 0):]
}

// DistrustRequests holds the fingerprints of roots that a user asked to distrust. Such a
// root stays trusted until its Retire step ends, and only then becomes a DistrustedRoot.
type DistrustRequests []string

// DistrustRequestsIn reads the distrust annotation.
func DistrustRequestsIn(annotations map[string]string) DistrustRequests {
	return strings.FieldsFunc(strings.ToLower(annotations[certletv1.DistrustAnnotation]), func(r rune) bool { return r == ',' || r <= ' ' })
}

// Has reports whether there is a distrust request for root.
func (r DistrustRequests) Has(root *x509.Certificate) bool {
	return len(r) > 0 && root != nil && slices.Contains(r, pki.Fingerprint(root))
}
