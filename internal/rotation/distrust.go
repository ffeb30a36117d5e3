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

// maxDistrusted bounds the set, which shares an annotation with the other roots.
const maxDistrusted = 256

// DistrustedRoot is remembered until the root expires, so that
// no merge brings the root back.
type DistrustedRoot struct {
	Fingerprint string    `json:"fingerprint"`
	Until       time.Time `json:"until"`
}

// DistrustedRoots is a set of distrusted roots.
type DistrustedRoots []DistrustedRoot

// Has reports whether root is distrusted.
func (b DistrustedRoots) Has(root *x509.Certificate) bool {
	if len(b) == 0 || root == nil {
		return false
	}
	fingerprint := pki.Fingerprint(root)
	return slices.ContainsFunc(b, func(distrusted DistrustedRoot) bool { return distrusted.Fingerprint == fingerprint })
}

// With returns the set with root in it.
func (b DistrustedRoots) With(root *x509.Certificate) DistrustedRoots {
	return append(slices.Clip(b), DistrustedRoot{pki.Fingerprint(root), root.NotAfter.UTC()})
}

// tidy sorts the set, so that the same roots always encode alike.
func (b DistrustedRoots) tidy(now time.Time) DistrustedRoots {
	b = slices.DeleteFunc(slices.Clone(b), func(distrusted DistrustedRoot) bool { return !now.Before(distrusted.Until) })
	slices.SortFunc(b, func(x, y DistrustedRoot) int {
		return cmp.Or(x.Until.Compare(y.Until), cmp.Compare(x.Fingerprint, y.Fingerprint))
	})
	b = slices.CompactFunc(b, func(x, y DistrustedRoot) bool { return x.Fingerprint == y.Fingerprint })
	return b[max(len(b)-maxDistrusted, 0):]
}

// DistrustRequests holds the fingerprints of roots that a user asked to distrust.
type DistrustRequests []string

// DistrustRequestsIn reads the distrust annotation.
func DistrustRequestsIn(annotations map[string]string) DistrustRequests {
	return strings.FieldsFunc(strings.ToLower(annotations[certletv1.DistrustAnnotation]), func(r rune) bool { return r == ',' || r <= ' ' })
}

// Has reports whether root is one of them.
func (c DistrustRequests) Has(root *x509.Certificate) bool {
	return len(c) > 0 && root != nil && slices.Contains(c, pki.Fingerprint(root))
}
