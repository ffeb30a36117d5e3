package rotation

import (
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
)

// MaxRoots bounds a bundle. Go's verifier gives up after 100 signature checks,
// and roots that share a subject can each cost one.
const MaxRoots = 64

// Bundle is what a reader should trust and what it must not.
type Bundle struct {
	Roots pki.Certificates
	// Spare are those of Roots that a reader with too little room does without, oldest first.
	Spare      pki.Certificates
	Distrusted DistrustedRoots
}

// Join returns the union of two origins' bundles.
func (b Bundle) Join(other Bundle) Bundle {
	needed := b.Roots.Without(b.Spare.Contains).With(other.Roots.Without(other.Spare.Contains)...)
	return Bundle{
		Roots: b.Roots.With(other.Roots...), Spare: b.Spare.With(other.Spare...).Without(needed.Contains),
		Distrusted: slices.Concat(b.Distrusted, other.Distrusted),
	}
}

// MergeInto returns the roots that a reader holds now followed by the bundle's, without
// any that are expired or distrusted. Past MaxRoots, or room bytes of PEM, it drops the
// earliest entries that are not in the bundle and then the spare ones. It returns how many
// of those the reader held.
func (b Bundle) MergeInto(current pki.Certificates, room int, now time.Time) (merged pki.Certificates, dropped int) {
	merged = current.With(b.Roots...).Unexpired(now).Without(b.Distrusted.Has)
	size := len(merged.PEM())
	for _, root := range merged.Without(b.Roots.Contains).With(b.Spare...) {
		if len(merged) <= MaxRoots && size <= room || len(merged) == 1 {
			break
		}
		if merged.Contains(root) {
			merged, size = merged.Without(root.Equal), size-len(pki.PEM(root))
			if current.Contains(root) {
				dropped++
			}
		}
	}
	if len(merged) == 0 {
		// A bundle with only expired roots makes the handshake error name the expiry.
		return b.Distrusted.Remove(b.Roots), 0
	}
	return merged, dropped
}

// Remove returns the roots that are not distrusted, or pki.NoRoot if that leaves none.
func (d DistrustedRoots) Remove(roots pki.Certificates) pki.Certificates {
	if trusted := roots.Without(d.Has); len(trusted) > 0 {
		return trusted
	}
	return pki.Certificates{pki.NoRoot()}
}
