package serving

import (
	"maps"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/servicename"
)

const (
	// syncGrace is how long a host stays after its last applicant has gone. It outlasts
	// the gap in a GitOps sync that recreates an applicant, or moves the annotation from
	// one object to another.
	syncGrace = 15 * time.Second
	// restoreGrace is how long a host stays that was found in a certificate, and that no
	// applicant has asked for since this process started. A restore from backup can bring
	// a Secret back long before some of its applicants.
	restoreGrace = time.Hour
)

type host = servicename.Host

// hostExpiries says until when each host stays in a certificate. The time is zero while
// something asks for the host. The times are kept in memory only: a restart begins the
// waits again, so a host may stay too long but is never dropped early.
type hostExpiries map[host]time.Time

// renew returns the expiries as of now, without the hosts whose time is up. asked are
// the hosts that applicants ask for, and current those that the certificate has.
func (e hostExpiries) renew(asked, current []host, now time.Time) hostExpiries {
	next := hostExpiries{}
	for _, h := range current {
		next[h] = now.Add(restoreGrace)
	}
	maps.Copy(next, e)
	for h, until := range next {
		// A host that was asked for until now gets syncGrace. So does every host once
		// nothing asks for any: restoreGrace is for a restore that has brought back some
		// applicants and not others, and here would only delay the cleanup.
		if until.IsZero() || len(asked) == 0 {
			next[h] = schedule.Earliest(until, now.Add(syncGrace))
		}
	}
	maps.DeleteFunc(next, func(_ host, until time.Time) bool { return !now.Before(until) })
	for _, h := range asked {
		next[h] = time.Time{}
	}
	return next
}

func (e hostExpiries) hosts() []host { return slices.Sorted(maps.Keys(e)) }

// nextEnd is zero if every host is asked for.
func (e hostExpiries) nextEnd() time.Time {
	return schedule.Earliest(slices.Collect(maps.Values(e))...)
}
