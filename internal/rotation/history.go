package rotation

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/json"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
)

// maxHistoryDER keeps a root history, as base64, inside the 256 KiB that all of an
// object's annotations share.
const maxHistoryDER = 140 << 10

// RootHistory is the roots that a Secret records apart from the root of its present
// chain. Its JSON form is a stored format. No method changes its receiver.
type RootHistory struct {
	// Previous roots stay trusted, since a server may still present a certificate under
	// one. Oldest first.
	Previous []DatedRoot `json:"previous,omitempty"`
	// Pending roots are being published to readers before anything is signed with them.
	Pending    []DatedRoot     `json:"pending,omitempty"`
	Distrusted DistrustedRoots `json:"distrusted,omitempty"`
}

// DatedRoot is a root, and when it became previous or pending.
type DatedRoot struct {
	Root  *x509.Certificate
	Since time.Time
}

type storedDatedRoot struct {
	Root  []byte    `json:"root"` // DER
	Since time.Time `json:"since"`
}

// MarshalJSON implements json.Marshaler.
func (e DatedRoot) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedDatedRoot{e.Root.Raw, e.Since.UTC().Truncate(time.Millisecond)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *DatedRoot) UnmarshalJSON(data []byte) error {
	var stored storedDatedRoot
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	root, err := x509.ParseCertificate(stored.Root)
	*e = DatedRoot{root, stored.Since}
	return err
}

// ParseHistory is the reverse of Annotation. A damaged root history reads as empty:
// targets keep the roots that they hold, so nothing breaks at once.
func ParseHistory(annotation string) RootHistory {
	var history RootHistory
	if annotation == "" || json.Unmarshal([]byte(annotation), &history) != nil {
		return RootHistory{}
	}
	return history
}

// Annotation encodes the root history, as "" if it is empty.
func (h RootHistory) Annotation() string {
	if len(h.Previous)+len(h.Pending)+len(h.Distrusted) == 0 {
		return ""
	}
	text, _ := json.Marshal(h) // fails only for a year past 9999, which X.509 cannot hold
	return string(text)
}

// Expecting returns the root history of a Secret whose present root is own and whose
// next root is next; either may be nil. ca is nil unless the Secret has an issuing CA,
// whose previous, pending and distrusted roots are then merged in.
func (h RootHistory) Expecting(own, next *x509.Certificate, ca *IssuingCA, now time.Time) RootHistory {
	inUse := pki.Certificates{}.With(next)
	expected := inUse
	out := RootHistory{Previous: slices.Clone(h.Previous), Distrusted: h.Distrusted}
	if ca != nil {
		inUse = inUse.With(ca.Chain.Root())
		expected = inUse.With(roots(ca.History.Pending)...)
		out.Distrusted = slices.Concat(out.Distrusted, ca.History.Distrusted)
		for _, entry := range ca.History.Previous {
			out.Previous = appendNew(out.Previous, entry.Root, now)
		}
	}
	for _, entry := range h.Pending {
		switch {
		case expected.Contains(entry.Root):
			out.Pending = append(out.Pending, entry)
		case entry.Root.Equal(own):
		case ca == nil:
			// With no issuing CA, a pending root that is no longer expected is taken to be
			// that of an abandoned self-signed or third-party candidate. The candidate was
			// never stored and its key may be lost, so readers are to drop the root.
			out.Distrusted = out.Distrusted.With(entry.Root)
		default:
			// The issuing CA no longer expects this pending root, but may have signed other
			// leaves under it, so it stays trusted.
			out.Previous = appendNew(out.Previous, entry.Root, now)
		}
	}
	for _, root := range expected {
		out.Pending = appendNew(out.Pending, root, now)
	}
	// A distrusted root is trusted again if it is the next root or the one that the
	// issuing CA signs under, as when an earlier CA Secret is restored.
	out.Distrusted = slices.DeleteFunc(slices.Clone(out.Distrusted), func(distrusted DistrustedRoot) bool {
		return slices.ContainsFunc(inUse, DistrustedRoots{distrusted}.Has)
	})
	return out.tidy(own, now)
}

// Switched returns the root history after a handover from old, which may be nil, to
// next.
func (h RootHistory) Switched(old, next *x509.Certificate, now time.Time) RootHistory {
	if old != nil {
		h.Previous = appendNew(h.Previous, old, now)
	}
	return h.tidy(next, now)
}

// Capped drops the oldest previous roots past the limits, and says how many.
func (h RootHistory) Capped() (_ RootHistory, dropped int) {
	size := 0
	for _, entry := range slices.Concat(h.Previous, h.Pending) {
		size += len(entry.Root.Raw)
	}
	for len(h.Previous) > 0 && (1+len(h.Previous)+len(h.Pending) > MaxRoots || size > maxHistoryDER) {
		size -= len(h.Previous[0].Root.Raw)
		h.Previous, dropped = h.Previous[1:], dropped+1
	}
	return h, dropped
}

// tidy drops own and the expired and distrusted roots from Previous and Pending, and
// keeps a root that is in both only in Pending. It sorts Previous, so that the
// annotation does not depend on the order in which the roots were added.
func (h RootHistory) tidy(own *x509.Certificate, now time.Time) RootHistory {
	out := RootHistory{Distrusted: h.Distrusted.tidy(now)}
	gone := func(e DatedRoot) bool {
		return e.Root.Equal(own) || pki.Expired(e.Root, now) || out.Distrusted.Has(e.Root)
	}
	out.Pending = slices.DeleteFunc(slices.Clone(h.Pending), gone)
	pending := roots(out.Pending)
	out.Previous = slices.DeleteFunc(slices.Clone(h.Previous), func(e DatedRoot) bool { return gone(e) || pending.Contains(e.Root) })
	slices.SortFunc(out.Previous, func(a, b DatedRoot) int {
		return cmp.Or(a.Root.NotBefore.Compare(b.Root.NotBefore), bytes.Compare(a.Root.Raw, b.Root.Raw))
	})
	return out
}

// PendingSince is when root was published, or zero if it is not pending.
func (h RootHistory) PendingSince(root *x509.Certificate) time.Time {
	for _, entry := range h.Pending {
		if entry.Root.Equal(root) {
			return entry.Since
		}
	}
	return time.Time{}
}

// CA lists the roots for a ca.crt. The Secret's own comes first, since some
// readers take only the first entry.
func (h RootHistory) CA(own *x509.Certificate) pki.Certificates {
	return pki.Certificates{own}.With(roots(h.Pending)...).With(roots(h.Previous)...)
}

// Bundle lists the roots for a target: the previous ones, then current, which is the
// Secret's ca.crt, then the pending ones.
func (h RootHistory) Bundle(current pki.Certificates) Bundle {
	return Bundle{roots(h.Previous).With(current...).With(roots(h.Pending)...), h.Distrusted}
}

// NextExpiry is when the first previous or pending root expires, or zero if there is
// none.
func (h RootHistory) NextExpiry() time.Time {
	if first := roots(slices.Concat(h.Previous, h.Pending)).FirstToExpire(); first != nil {
		return first.NotAfter
	}
	return time.Time{}
}

func roots(entries []DatedRoot) pki.Certificates {
	certs := make(pki.Certificates, len(entries))
	for i, entry := range entries {
		certs[i] = entry.Root
	}
	return certs
}

func appendNew(entries []DatedRoot, root *x509.Certificate, now time.Time) []DatedRoot {
	if slices.ContainsFunc(entries, func(e DatedRoot) bool { return e.Root.Equal(root) }) {
		return entries
	}
	return append(slices.Clip(entries), DatedRoot{root, now})
}
