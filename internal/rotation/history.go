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
const maxHistoryDER = 120 << 10

// RootHistory is the roots that a Secret records apart from the root of its present
// chain. Its JSON form is a stored format. No method changes its receiver.
type RootHistory struct {
	// Previous roots stay trusted, since a server may still present a certificate under
	// one. Oldest first.
	Previous []DatedRoot `json:"previous,omitempty"`
	// Pending roots are being published to readers before anything is signed with them.
	Pending []DatedRoot `json:"pending,omitempty"`
	// Orphaned roots were found in readers after their record was lost, as when a CA Secret
	// is restored over a newer one. They can be distrusted, but are never published: where
	// they were found, others can write too.
	Orphaned []DatedRoot `json:"orphaned,omitempty"`
	// Requested roots stay trusted until their Retire step ends, and are then Distrusted.
	Requested  DistrustedRoots `json:"requested,omitempty"`
	Distrusted DistrustedRoots `json:"distrusted,omitempty"`
	// Own is the DER of the present chain's root if that is distrusted, and so has left ca.crt.
	Own []byte `json:"own,omitempty"`
}

// Distrusts lists the distrust requests and the distrusted roots.
func (h RootHistory) Distrusts() Distrusts { return Distrusts{h.Requested, h.Distrusted} }

// all lists own, which may be nil, and every root whose certificate the root history holds.
func (h RootHistory) all(own *x509.Certificate) pki.Certificates {
	return pki.Certificates{}.With(own).With(roots(slices.Concat(h.Pending, h.Previous, h.Orphaned))...)
}

// Knows reports whether the root of that fingerprint is own, is in the root history, or is remembered as distrusted.
func (h RootHistory) Knows(fingerprint string, own *x509.Certificate) bool {
	return h.Distrusted.names(pki.FingerprintPrefix(fingerprint)) ||
		slices.ContainsFunc(h.all(own), func(root *x509.Certificate) bool { return pki.Fingerprint(root) == fingerprint })
}

// DatedRoot is a root, and when it became previous or pending.
type DatedRoot struct {
	Root  *x509.Certificate
	Since time.Time
	// Inherited marks a pending root that is an issuing CA's, and not a candidate's own.
	Inherited bool
	// OwnCA marks a previous root that the Secret has held as a root CA, with its key.
	OwnCA bool
}

type storedDatedRoot struct {
	Root      []byte    `json:"root"` // DER
	Since     time.Time `json:"since"`
	Inherited bool      `json:"inherited,omitempty"`
	OwnCA     bool      `json:"ownCA,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (e DatedRoot) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedDatedRoot{e.Root.Raw, e.Since.UTC().Truncate(time.Millisecond), e.Inherited, e.OwnCA})
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *DatedRoot) UnmarshalJSON(data []byte) error {
	var stored storedDatedRoot
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	root, err := pki.ParseCertificateDER(stored.Root)
	*e = DatedRoot{root, stored.Since, stored.Inherited, stored.OwnCA}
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

// OwnRootIn is ParseHistory(annotation).Own, without the cost of parsing the other roots.
func OwnRootIn(annotation string) []byte {
	var history struct{ Own []byte }
	if annotation == "" || json.Unmarshal([]byte(annotation), &history) != nil {
		return nil
	}
	return history.Own
}

// Annotation encodes the root history, as "" if it is empty.
func (h RootHistory) Annotation() string {
	if len(h.Previous)+len(h.Pending)+len(h.Orphaned)+len(h.Requested)+len(h.Distrusted) == 0 {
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
	out := h
	out.Pending = nil
	if ca != nil {
		inUse = inUse.With(ca.Chain.Root())
		expected = inUse.With(roots(ca.History.Pending)...)
		out.Distrusted = out.Distrusted.inheriting(ca.History.Distrusted)
		for _, entry := range ca.History.Previous {
			out.Previous = appendNew(out.Previous, entry.Root, now)
		}
	}
	for _, entry := range h.Pending {
		switch {
		case expected.Contains(entry.Root):
			out.Pending = append(out.Pending, entry)
		case entry.Root.Equal(own):
		case ca == nil && !entry.Inherited:
			// This is the root of an abandoned self-signed or third-party candidate. The
			// candidate was never stored and its key may be lost, so readers are to drop the root.
			out.Distrusted = out.Distrusted.With(entry.Root)
		default:
			// The issuing CA, or the one that the Secret has just left, may have signed other
			// leaves under this root, so it stays trusted.
			out.Previous = appendNew(out.Previous, entry.Root, now)
		}
	}
	for _, root := range expected {
		if !roots(out.Pending).Contains(root) {
			out.Pending = append(out.Pending, DatedRoot{Root: root, Since: now, Inherited: ca != nil})
		}
	}
	// A distrusted root is trusted again if it is the next root or the one that the
	// issuing CA signs under, as when an earlier CA Secret is restored. The caller does
	// not take a root as next while any CA or annotation still asks for its distrust.
	out.Distrusted = out.Distrusted.without(func(distrusted DistrustedRoot) bool {
		return slices.ContainsFunc(inUse, distrusted.is)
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
	for _, entry := range slices.Concat(h.Previous, h.Pending, h.Orphaned) {
		size += len(entry.Root.Raw)
	}
	for len(h.Previous) > 0 && (1+len(h.Previous)+len(h.Pending) > MaxRoots || size > maxHistoryDER) {
		size -= len(h.Previous[0].Root.Raw)
		h.Previous, dropped = h.Previous[1:], dropped+1
	}
	return h, dropped
}

// tidy drops own and the expired and distrusted roots from the other lists, and keeps
// each root in one list only. It sorts Previous, so that the annotation does not depend
// on the order in which the roots were added.
func (h RootHistory) tidy(own *x509.Certificate, now time.Time) RootHistory {
	out := RootHistory{Distrusted: h.Distrusted.tidy(now), Own: h.Own}
	out.Requested = h.Requested.tidy(now).without(func(e DistrustedRoot) bool { return out.Distrusted.names(pki.FingerprintPrefix(e.Fingerprint)) })
	gone := func(e DatedRoot) bool {
		return e.Root.Equal(own) || pki.Expired(e.Root, now) || out.Distrusted.Has(e.Root)
	}
	out.Pending = slices.DeleteFunc(slices.Clone(h.Pending), gone)
	pending := roots(out.Pending)
	out.Previous = slices.DeleteFunc(slices.Clone(h.Previous), func(e DatedRoot) bool { return gone(e) || pending.Contains(e.Root) })
	slices.SortFunc(out.Previous, func(a, b DatedRoot) int {
		return cmp.Or(a.Root.NotBefore.Compare(b.Root.NotBefore), bytes.Compare(a.Root.Raw, b.Root.Raw))
	})
	published := out.all(nil)
	out.Orphaned = slices.DeleteFunc(slices.Clone(h.Orphaned), func(e DatedRoot) bool { return gone(e) || published.Contains(e.Root) })
	return out
}

// WasOwnCA reports whether root is a previous root that the Secret has held as a root CA, with its key.
func (h RootHistory) WasOwnCA(root *x509.Certificate) bool {
	return slices.ContainsFunc(h.Previous, func(e DatedRoot) bool { return e.OwnCA && e.Root.Equal(root) })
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
// Secret's ca.crt, then the pending ones. The latest previous root is not spare, since
// servers present its chain until they reload.
func (h RootHistory) Bundle(current pki.Certificates) Bundle {
	previous := roots(h.Previous)
	spare := previous
	if len(previous) > 0 {
		latest := slices.MaxFunc(h.Previous, func(a, b DatedRoot) int {
			return cmp.Or(a.Since.Compare(b.Since), a.Root.NotBefore.Compare(b.Root.NotBefore))
		})
		spare = previous.Without(latest.Root.Equal)
	}
	return Bundle{Roots: previous.With(current...).With(roots(h.Pending)...), Spare: spare, Distrusted: h.Distrusted}
}

// NextExpiry is when the first previous, pending or orphaned root expires, or zero if there is
// none.
func (h RootHistory) NextExpiry() time.Time {
	if first := h.all(nil).FirstToExpire(); first != nil {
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
	return append(slices.Clip(entries), DatedRoot{Root: root, Since: now})
}
