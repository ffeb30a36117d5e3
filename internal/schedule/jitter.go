package schedule

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"time"
)

// Jitter is an object's place among others that would all act at once, from 0 to 1.
type Jitter float64

// JitterOf returns the Jitter for an ID. It comes from a hash, so that a decision which uses it can be repeated.
func JitterOf(id string) Jitter {
	sum := sha256.Sum256([]byte(id))
	return Jitter(binary.BigEndian.Uint32(sum[:])) / math.MaxUint32
}

// Within returns the object's part of a period.
func (j Jitter) Within(period time.Duration) time.Duration {
	return time.Duration(float64(j) * float64(period))
}

// Shorten takes up to a tenth off a wait, so that timers which began together drift apart and none is late.
func (j Jitter) Shorten(wait time.Duration) time.Duration { return wait - j.Within(wait/10) }
