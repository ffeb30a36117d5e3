package certificate

import (
	"crypto/sha256"
	"time"
)

// memory is what one pass leaves for the next. Losing it loses only work.
type memory struct {
	generation int64
	// secretVersion is the Secret's as it was last known to be right.
	secretVersion string
	// applied sums up the layout that was last written.
	applied [sha256.Size]byte

	key       *keyJob
	candidate *candidate
	turn      time.Time
	// requested names the key Secret of the last request that was created.
	requested string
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

// sawGeneration drops what was made for an earlier spec. A key may still fit.
func (m *memory) sawGeneration(generation int64) {
	if m.generation != generation {
		m.generation, m.candidate, m.secretVersion, m.requested = generation, nil, "", ""
	}
}
