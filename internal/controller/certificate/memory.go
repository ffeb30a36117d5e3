package certificate

import (
	"crypto/sha256"
	"time"

	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
)

// memory is what one pass leaves for the next. Losing it, as in a restart, only makes
// the next pass repeat some work.
type memory struct {
	generation int64
	// secretVersion is the Secret's resourceVersion when it last matched the desired
	// layout. Any other version is another writer's change.
	secretVersion string
	// applied is the hash of the layout that was last written.
	applied [sha256.Size]byte
	// keystores are those of the Secret at secretVersion.
	keystores tlssecret.Keystores

	key       *keyJob
	candidate *candidate
	// turn is the slot that the Pacer gave this Certificate in a Switch, or zero.
	turn time.Time
	// stuckSince is when it turned out that a Secret with a distrust request cannot get a new certificate.
	stuckSince time.Time
	// unmatchedSince is when the distrust annotation was first seen to name a root that is not known.
	unmatchedSince time.Time
	// requested names the key Secret of the last request that was created.
	requested string
	// reporter paces what the status shows of a rotation.
	reporter progress.Reporter
}

// nextSearch is when to look again for roots that the distrust annotation names in vain, or
// zero if there are none. After a start or a restore, the target that holds one may be
// seen late. But mostly the root has expired, so each wait is as long as all before it.
func (m *memory) nextSearch(unmatched bool, now time.Time) time.Time {
	if !unmatched {
		m.unmatchedSince = time.Time{}
		return time.Time{}
	}
	if m.unmatchedSince.IsZero() {
		m.unmatchedSince = now
	}
	return now.Add(max(signer.Recheck, now.Sub(m.unmatchedSince)))
}

func (m *memory) dropKey() {
	if m.key != nil {
		m.key.cancel()
	}
	m.key = nil
}

func (m *memory) dropIssuance() {
	m.dropKey()
	m.candidate, m.turn, m.requested = nil, time.Time{}, ""
}

// sawGeneration drops what was made for an earlier spec. It keeps the key, which nextKey
// replaces if the algorithm or size has changed.
func (m *memory) sawGeneration(generation int64) {
	if m.generation != generation {
		m.generation, m.candidate, m.secretVersion, m.requested = generation, nil, "", ""
	}
}
