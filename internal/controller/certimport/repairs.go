package certimport

import (
	"time"

	"github.com/certlet/certlet/internal/schedule"
)

const (
	// freeRepairs is how many repairs are made at once.
	freeRepairs = 5
	// quietPeriod is how long after the last repair the count of repairs is reset.
	quietPeriod = 30 * time.Minute
)

// repairBackoff paces the repairs after the free ones. At its slowest a fight
// costs about 2,900 exports a month.
var repairBackoff = schedule.Backoff{Min: 10 * time.Second, Max: 15 * time.Minute}

// repairLimiter is far slower than the loop's usual one, which is for writes
// that cost nothing. Repairing an import's Secret can cost a billed export.
type repairLimiter struct {
	count int
	last  time.Time
}

func (l *repairLimiter) Delay(now time.Time) time.Duration {
	if l.Idle(now) {
		l.count = 0
	}
	if l.count >= freeRepairs {
		if delay := l.last.Add(repairBackoff.After(l.count - freeRepairs + 1)).Sub(now); delay > 0 {
			return delay
		}
	}
	l.count, l.last = l.count+1, now
	return 0
}

func (l *repairLimiter) Idle(now time.Time) bool { return now.Sub(l.last) >= quietPeriod }
