package rotation

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
)

// maxDistrusted bounds a root history's distrusted roots, which share one annotation
// with its previous and pending roots.
const maxDistrusted = 256

// DistrustedRoot is a root that has left the bundles ahead of its expiry, or is asked
// to. It is remembered until it expires, so that no merge brings it back.
type DistrustedRoot struct {
	Fingerprint string    `json:"fingerprint"`
	Until       time.Time `json:"until"`
	// Since is when this Secret's own distrust request was first seen. It is zero for a
	// withdrawn candidate's root, and for one that another Secret has distrusted.
	Since time.Time `json:"since,omitzero"`
	// Deferred marks a request for the root under which the Secret's issuer still signs.
	// No deadline runs for it, as there is no other root to move to.
	Deferred bool `json:"deferred,omitempty"`
	// Announced marks, in the Secret of a root CA's Certificate, a root of that CA's own.
	// A root that it only used to be under is not its to take from anybody else.
	Announced bool `json:"announced,omitempty"`
}

// DistrustedRoots is a set of distrusted roots, or of distrust requests.
type DistrustedRoots []DistrustedRoot

// Has reports whether root, which may be nil, is in the set.
func (d DistrustedRoots) Has(root *x509.Certificate) bool {
	return len(d) > 0 && root != nil && d.names(pki.FingerprintPrefix(pki.Fingerprint(root)))
}

func (d DistrustedRoots) names(prefix pki.FingerprintPrefix) bool {
	return slices.ContainsFunc(d, func(entry DistrustedRoot) bool { return prefix.Matches(entry.Fingerprint) })
}

// Final reports whether root is in the set by a request of the Secret's own.
func (d DistrustedRoots) Final(root *x509.Certificate) bool {
	return d.without(func(entry DistrustedRoot) bool { return entry.Since.IsZero() }).Has(root)
}

func (e DistrustedRoot) is(root *x509.Certificate) bool { return DistrustedRoots{e}.Has(root) }

// With returns the set with root in it.
func (d DistrustedRoots) With(root *x509.Certificate) DistrustedRoots {
	return append(slices.Clip(d), DistrustedRoot{Fingerprint: pki.Fingerprint(root), Until: root.NotAfter.UTC()})
}

func (d DistrustedRoots) without(drop func(DistrustedRoot) bool) DistrustedRoots {
	return slices.DeleteFunc(slices.Clone(d), drop)
}

// inheriting returns the set with another Secret's entries, which are not this one's to announce.
func (d DistrustedRoots) inheriting(others DistrustedRoots) DistrustedRoots {
	d = slices.Clip(d)
	for _, entry := range others {
		d = append(d, DistrustedRoot{Fingerprint: entry.Fingerprint, Until: entry.Until})
	}
	return d
}

// tidy drops expired entries and all but the first for each root, and sorts the set so
// that the same roots always encode alike. Past maxDistrusted, those that expire first
// are dropped.
func (d DistrustedRoots) tidy(now time.Time) DistrustedRoots {
	d = d.without(func(entry DistrustedRoot) bool { return !now.Before(entry.Until) })
	slices.SortStableFunc(d, func(x, y DistrustedRoot) int {
		return cmp.Or(x.Until.Compare(y.Until), cmp.Compare(x.Fingerprint, y.Fingerprint))
	})
	d = slices.CompactFunc(d, func(x, y DistrustedRoot) bool { return x.Fingerprint == y.Fingerprint })
	return d[max(len(d)-maxDistrusted, 0):]
}

// Distrusts are the roots that are on their way out of the bundles, and those that are
// out. Its JSON form is a stored format: a CA Secret's announcement, which binds every
// Secret and target in that CA's reach.
type Distrusts struct {
	Requested  DistrustedRoots `json:"requested,omitempty"`
	Distrusted DistrustedRoots `json:"distrusted,omitempty"`
}

// ParseDistrusts is the reverse of Annotation, and also reads the distrusts out of a root
// history's. A damaged announcement reads as empty until the CA's next pass writes it again.
func ParseDistrusts(annotation string) Distrusts {
	var d Distrusts
	if annotation == "" || json.Unmarshal([]byte(annotation), &d) != nil {
		return Distrusts{}
	}
	return d
}

// Empty reports whether there are none.
func (d Distrusts) Empty() bool { return len(d.Requested)+len(d.Distrusted) == 0 }

// Annotation encodes the distrusts, as "" if there are none.
func (d Distrusts) Annotation() string {
	if d.Empty() {
		return ""
	}
	text, _ := json.Marshal(d) // fails only for a year past 9999, which X.509 cannot hold
	return string(text)
}

// Join returns the union of both.
func (d Distrusts) Join(other Distrusts) Distrusts {
	return Distrusts{slices.Concat(d.Requested, other.Requested), slices.Concat(d.Distrusted, other.Distrusted)}
}

// Rejects reports whether root is distrusted, or the subject of a distrust request.
func (d Distrusts) Rejects(root *x509.Certificate) bool {
	return d.Requested.Has(root) || d.Distrusted.Has(root)
}

// Announcement is what a CA that signs under the root signing tells its reach. It leaves
// out a request for that root, as nothing can be reissued under another one yet.
func (d Distrusts) Announcement(signing *x509.Certificate) Distrusts {
	d.Requested = d.Requested.without(func(entry DistrustedRoot) bool { return entry.is(signing) })
	return d
}

// Announced keeps the entries that are marked so.
func (d Distrusts) Announced() Distrusts {
	private := func(entry DistrustedRoot) bool { return !entry.Announced }
	return Distrusts{d.Requested.without(private), d.Distrusted.without(private)}
}
