package serving

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/certlet/certlet/internal/schedule"
)

const (
	// syncGrace outlasts the gap in a sync that recreates an object, or moves
	// the annotation from one object to another.
	syncGrace = 15 * time.Second
	// restoreGrace outlasts a restore, which can bring a Secret back long
	// before some of the objects that ask for it.
	restoreGrace = time.Hour
)

// host is what comes before the namespace in a Service's DNS names: its name
// or, for the pods behind a headless one, "*." and its name.
type host string

func hostsOf(service string, headless bool) []host {
	if headless {
		return []host{host(service), host("*." + service)}
	}
	return []host{host(service)}
}

// dnsNames leaves out the short forms, which the default policy refuses: NAME
// is every tenant's, and NAME.NAMESPACE can be a public domain.
func dnsNames(hosts []host, namespace, clusterDomain string) []string {
	var names []string
	for _, h := range hosts {
		name := string(h) + "." + namespace + ".svc"
		names = append(names, name, name+"."+clusterDomain)
	}
	return names
}

// hostsIn is the reverse of dnsNames, and skips any other name.
func hostsIn(names []string, namespace string) []host {
	var hosts []host
	for _, name := range names {
		if prefix, ok := strings.CutSuffix(name, "."+namespace+".svc"); ok {
			hosts = append(hosts, host(prefix))
		}
	}
	return hosts
}

// hostExpiries says until when each host stays in a certificate. The time is zero
// while something asks for the host. They are kept in memory only: a restart
// makes the waits longer, which is the safe way to be wrong.
type hostExpiries map[host]time.Time

// renew returns the hostExpiries that run at now. held is what the certificate has.
func (l hostExpiries) renew(asked, held []host, now time.Time) hostExpiries {
	next := hostExpiries{}
	for _, h := range held {
		next[h] = now.Add(restoreGrace)
	}
	maps.Copy(next, l)
	for h, until := range next {
		// With no applicant at all, no restore is half done.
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

func (l hostExpiries) hosts() []host { return slices.Sorted(maps.Keys(l)) }

// nextEnd is zero if every host is asked for.
func (l hostExpiries) nextEnd() time.Time {
	return schedule.Earliest(slices.Collect(maps.Values(l))...)
}
