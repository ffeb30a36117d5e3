package inject

import (
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/target"
)

// plan is what a target's entries should hold.
type plan struct {
	entries []entryPlan
	// expiry is when a root next has to leave a bundle, or zero.
	expiry  time.Time
	dropped int
	// distrusted names a distrusted root that the target holds now.
	distrusted string
}

type entryPlan struct {
	desiredBundle
	// held is the roots that the entry holds now.
	held pki.Certificates
	// merged is empty for an entry that is to be left alone.
	merged pki.Certificates
}

func decide(t *target.Target, desired []desiredBundle, now time.Time) plan {
	var p plan
	for i, want := range desired {
		// The parse error is ignored: a placeholder or a damaged PEM block in the present
		// bundle is simply left out of the merged one.
		held, _ := pki.ParseCertificates(t.Entries[i].Bundle)
		entry := entryPlan{desiredBundle: want, held: held}
		distrusted := slices.IndexFunc(held, want.bundle.Distrusted.Has)
		if distrusted >= 0 {
			p.distrusted = pki.ShortFingerprint(held[distrusted])
		}
		if len(want.bundle.Roots) > 0 || distrusted >= 0 {
			var dropped int
			entry.merged, dropped = want.bundle.MergeInto(held, t.Room, now)
			p.dropped = max(p.dropped, dropped)
		}
		if first := entry.merged.Unexpired(now).FirstToExpire(); first != nil {
			p.expiry = schedule.Earliest(p.expiry, first.NotAfter)
		}
		p.entries = append(p.entries, entry)
	}
	return p
}

// bundles gives each entry's PEM, or nil to leave it alone.
func (p plan) bundles() [][]byte {
	bundles := make([][]byte, len(p.entries))
	for i, entry := range p.entries {
		bundles[i] = entry.merged.PEM()
	}
	return bundles
}

// applied is the plan as it stands once it is written.
func (p plan) applied() plan {
	p.entries = slices.Clone(p.entries)
	for i, entry := range p.entries {
		if len(entry.merged) > 0 {
			p.entries[i].held = entry.merged
		}
	}
	return p
}
