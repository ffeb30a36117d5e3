package restart

import (
	"slices"
	"time"

	"github.com/certlet/certlet/internal/schedule"
)

const (
	// quietTime is how long after one change another still arrives together with it.
	quietTime = 5 * time.Second
	// maxGathering bounds the wait for further changes.
	maxGathering = time.Minute
)

// gatheredBy is when to roll for the changes that are later than the template's stamp. There
// must be one.
func (r record) gatheredBy(mounts []mounted, stamp time.Time) time.Time {
	var first, last time.Time
	var partial bool
	for _, c := range r.Owed {
		if c.At.After(stamp) {
			first, last = schedule.Earliest(first, c.Noticed), schedule.Latest(last, c.Noticed)
			partial = partial || c.isYetToReach(mounts)
		}
	}
	if limit := first.Add(maxGathering); partial || limit.Before(last.Add(quietTime)) {
		return schedule.Latest(limit, last) // no sooner than new pods get every change
	}
	return last.Add(quietTime)
}

// isYetToReach reports whether c is a step of a rotation that other material of the workload
// has still to take. In a large cluster a step takes longer than quietTime to reach them all.
func (c change) isYetToReach(mounts []mounted) bool {
	changed, still := mountOf(mounts, c.Material)
	if !still || c.Root == "" {
		return false
	}
	return slices.ContainsFunc(mounts, func(other mounted) bool {
		switch c.What {
		case newCertificate:
			return other.presents && other.Under == c.Root && changed.Under != c.Root
		case rootGone:
			return other.trusts && other.holds(c.Root) && !changed.selfSigned()
		default:
			// A self-signed certificate's ca.crt gets no root ahead of its Switch.
			related := slices.ContainsFunc(other.Roots, func(r root) bool { return changed.holds(r.Fingerprint) })
			return other.trusts && related && !other.holds(c.Root) && !other.selfSigned()
		}
	})
}
