// Package schedule is arithmetic on the times at which work is due.
package schedule

import "time"

// Earliest returns the first of the times that are not zero. The zero time
// stands for never.
func Earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Backoff is a wait that starts at Min and doubles with each failure, up to Max.
type Backoff struct{ Min, Max time.Duration }

// After is the wait after so many failures in a row.
func (b Backoff) After(failures int) time.Duration {
	wait := b.Min
	for ; failures > 1 && wait < b.Max; failures-- {
		wait *= 2
	}
	return min(wait, b.Max)
}
