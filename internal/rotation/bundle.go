package rotation

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
)

// MaxRoots bounds a bundle. Go's verifier gives up after 100 signature checks,
// and roots that share a subject can each cost one.
const MaxRoots = 64

// Bundle is what a reader should trust and what it must not.
type Bundle struct {
	Roots      pki.Certificates
	Distrusted DistrustedRoots
}

// Join returns the union of two origins' bundles.
func (b Bundle) Join(other Bundle) Bundle {
	return Bundle{b.Roots.With(other.Roots...), slices.Concat(b.Distrusted, other.Distrusted)}
}

// MergeInto returns the roots that a reader holds now followed by the bundle's, without
// any that are expired or distrusted. Past MaxRoots it drops the earliest entries that
// are not in the bundle, and returns how many.
func (b Bundle) MergeInto(current pki.Certificates, now time.Time) (merged pki.Certificates, dropped int) {
	merged = current.With(b.Roots...).Unexpired(now).Without(b.Distrusted.Has)
	excess := len(merged) - MaxRoots
	merged = merged.Without(func(root *x509.Certificate) bool {
		if dropped >= excess || b.Roots.Contains(root) {
			return false
		}
		dropped++
		return true
	})
	if len(merged) == 0 {
		// An empty caBundle means "trust the system's roots". A caBundle with only expired
		// roots is safer, and makes the handshake error name the expiry.
		return b.Roots.Without(b.Distrusted.Has), 0
	}
	return merged, dropped
}
