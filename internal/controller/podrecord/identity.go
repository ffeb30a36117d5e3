package podrecord

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/certlet/certlet/internal/podcert"
)

// maxIdentityBytes is the room in a Secret beside maxNamed certificates.
const maxIdentityBytes = 256 << 10

// identity is a podcert.Identity as it is stored: the namespace, the account and the DNS names, with spaces between.
type identity string

func identityOf(i podcert.Identity) identity {
	return identity(strings.Join(append([]string{i.Namespace, i.Account}, i.DNSNames...), " "))
}

func (i identity) parse() podcert.Identity {
	namespace, rest, _ := strings.Cut(string(i), " ")
	account, names, _ := strings.Cut(rest, " ")
	return podcert.Identity{Namespace: namespace, Account: account, DNSNames: strings.Fields(names)}
}

func (i identity) storedSize() int { return len(i) + len(`"":"2006-01-02T15:04:05Z",`) }

func (r *record) addIdentity(i identity, until time.Time) {
	if r.Identities == nil {
		r.Identities = map[identity]time.Time{}
	}
	if until.After(r.Identities[i]) {
		r.Identities[i] = until
	}
}

// tidyIdentities drops what has ended. Past maxIdentityBytes it keeps the shortest, so that a few
// pods that list many Services cannot crowd out the others.
func (r *record) tidyIdentities(now time.Time) {
	maps.DeleteFunc(r.Identities, func(_ identity, until time.Time) bool { return !now.Before(until) })
	size := 0
	for _, i := range slices.SortedFunc(maps.Keys(r.Identities), func(a, b identity) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }) {
		if size += i.storedSize(); size > maxIdentityBytes {
			delete(r.Identities, i)
		}
	}
}

// identities lists those that have a certificate at now, by namespace and account.
func (r *record) identities(now time.Time) []podcert.Identity {
	var current []podcert.Identity
	for _, i := range slices.Sorted(maps.Keys(r.Identities)) {
		if now.Before(r.Identities[i]) {
			current = append(current, i.parse())
		}
	}
	return current
}
