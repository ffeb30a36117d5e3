package reissue

import (
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/schedule"
)

// retries paces the requests for one and the same reissue. Each of them skips
// cert-manager's own backoff.
var retries = schedule.Backoff{Min: 5 * time.Second, Max: time.Hour}

// contestedAfter is the number of overwrites from which the Certificate gets the Warning
// Contested.
const contestedAfter = 2

// reissueAttempts is the effort to get one set of roots into one Certificate's Secret.
type reissueAttempts struct {
	roots pki.Certificates
	// since is when the Secret was found to lag. It is zero while it has the roots.
	since time.Time
	// next is when a reissue may be asked for. It is zero until the Pacer has given it a
	// turn.
	next     time.Time
	requests int
	// overwrites counts the times that the Secret had the roots, and lost them.
	overwrites int
}

// lagging notes that the Secret lacks the roots. If it had those same roots a
// short while ago, the backoff goes on where it was. Otherwise a tool that
// rewrites ca.crt would cause a reissue each time.
func (a *reissueAttempts) lagging(roots pki.Certificates, now time.Time) {
	switch {
	case !a.roots.Equal(roots) || a.since.IsZero() && now.After(a.next.Add(retries.Max)):
		*a = reissueAttempts{roots: roots, since: now}
	case a.since.IsZero():
		a.since = now
		a.overwrites++
	}
}

func (a *reissueAttempts) caughtUp() { a.since = time.Time{} }

func (a *reissueAttempts) asked(now time.Time) {
	a.requests++
	a.next = now.Add(retries.After(a.requests))
}

func (a *reissueAttempts) contested() bool { return a.overwrites >= contestedAfter }
