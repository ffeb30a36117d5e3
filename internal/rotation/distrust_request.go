package rotation

import (
	"bytes"
	"crypto/x509"
	"slices"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// ReasonDistrustNotApplied is the reason of the Warning for a distrust request that certlet cannot carry out.
const ReasonDistrustNotApplied = "DistrustNotApplied"

// IntermediateDistrust is said wherever the distrust of an intermediate may have been asked for.
const IntermediateDistrust = "Distrusting an intermediate does not stop clients that trust its root: " +
	"have that root's keepers revoke it and use another, or move to another root and distrust the old one"

// DistrustAnnotation is certlet.dev/distrust, as a user wrote it. A root that it names
// gets a distrust request in the root history, which then no longer needs the annotation.
type DistrustAnnotation struct {
	roots   []pki.FingerprintPrefix
	invalid []string
}

// DistrustAnnotationIn reads the annotation, which may be absent.
func DistrustAnnotationIn(annotations map[string]string) DistrustAnnotation {
	roots, invalid := pki.ParseFingerprints(annotations[certletv1.DistrustAnnotation])
	return DistrustAnnotation{roots, invalid}
}

// Names reports whether the annotation names root, which may be nil.
func (a DistrustAnnotation) Names(root *x509.Certificate) bool {
	if len(a.roots) == 0 || root == nil {
		return false
	}
	fingerprint := pki.Fingerprint(root)
	return slices.ContainsFunc(a.roots, func(prefix pki.FingerprintPrefix) bool { return prefix.Matches(fingerprint) })
}

// Unmatched lists the fingerprints that name no root which is distrusted or asked to be.
func (a DistrustAnnotation) Unmatched(d Distrusts) []pki.FingerprintPrefix {
	return slices.DeleteFunc(slices.Clone(a.roots), func(prefix pki.FingerprintPrefix) bool {
		return d.Requested.names(prefix) || d.Distrusted.names(prefix)
	})
}

// Fault reports the words of the annotation that have led to none of d, or is nil. chain
// is the annotated object's, and may be nil.
func (a DistrustAnnotation) Fault(d Distrusts, chain pki.Chain) *problem.Problem {
	if len(a.invalid) > 0 {
		return problem.New(ReasonDistrustNotApplied, "%s holds %.70q, which is no fingerprint; give at least the first 12 hex digits of a root's SHA-256",
			certletv1.DistrustAnnotation, a.invalid[:min(len(a.invalid), namedStragglers)])
	}
	if unmatched := a.Unmatched(d); len(unmatched) > 0 {
		hint := ""
		if len(chain) > 1 && chain[len(chain)-2].IsCA {
			hint = ". " + IntermediateDistrust
		}
		return problem.New(ReasonDistrustNotApplied, "%s holds %q, which is the SHA-256 of no unexpired root that this object has published; correct or remove it%s",
			certletv1.DistrustAnnotation, unmatched[:min(len(unmatched), namedStragglers)], hint)
	}
	return nil
}

// WithRequests returns the root history with a distrust request for each of its roots
// that asked names, and for own, the Secret's present root, which may be nil.
func (h RootHistory) WithRequests(asked DistrustAnnotation, own *x509.Certificate, now time.Time) RootHistory {
	return h.Requesting(asked.Names, own, now)
}

// Requesting is WithRequests for any choice of roots.
func (h RootHistory) Requesting(chosen func(*x509.Certificate) bool, own *x509.Certificate, now time.Time) RootHistory {
	for _, root := range h.all(own).Unexpired(now) {
		if chosen(root) && !h.Distrusts().Rejects(root) {
			h.Requested = h.Requested.With(root)
			h.Requested[len(h.Requested)-1].Since = now.UTC().Truncate(time.Millisecond)
		}
	}
	return h
}

// Announcing returns the root history with the distrusts of those roots marked as Announced
// that announces picks. It looks at the root history's roots and at others.
func (h RootHistory) Announcing(announces func(*x509.Certificate) bool, others pki.Certificates) RootHistory {
	own := h.all(nil).With(others...).Without(func(root *x509.Certificate) bool { return !announces(root) })
	h.Requested, h.Distrusted = slices.Clone(h.Requested), slices.Clone(h.Distrusted)
	for _, set := range []DistrustedRoots{h.Requested, h.Distrusted} {
		for i, entry := range set {
			set[i].Announced = entry.Announced || slices.ContainsFunc(own, entry.is)
		}
	}
	return h
}

// Deferring returns the root history with the request for signing, and no other, marked as
// Deferred. signing may be nil.
func (h RootHistory) Deferring(signing *x509.Certificate) RootHistory {
	h.Requested = slices.Clone(h.Requested)
	for i, request := range h.Requested {
		h.Requested[i].Deferred = request.is(signing)
	}
	return h
}

// RequestFault reports a distrust request that is deferred, or that leaves its root's key
// trusted. It is nil if there is none. own is the Secret's present root, and may be nil.
func (h RootHistory) RequestFault(own *x509.Certificate) *problem.Problem {
	all := h.all(own)
	for _, request := range h.Requested {
		if request.Deferred {
			return problem.New(ReasonDistrustNotApplied, "%s names root %.12s, under which the issuer still signs. It is dropped once the issuer has another; rotate or replace that CA",
				certletv1.DistrustAnnotation, request.Fingerprint)
		}
		i := slices.IndexFunc(all, request.is)
		for _, other := range all {
			if i >= 0 && bytes.Equal(other.RawSubjectPublicKeyInfo, all[i].RawSubjectPublicKeyInfo) && !h.Distrusts().Rejects(other) {
				return problem.New(ReasonDistrustNotApplied, "Root %s is being distrusted, but root %s has the same key and stays trusted. If that key has leaked, distrust both",
					pki.ShortFingerprint(all[i]), pki.ShortFingerprint(other))
			}
		}
	}
	return nil
}

// Heeding returns the root history with those of the distrusted roots that it knows, or
// that are among held. The others are left out, so that a CA's distrust changes no Secret
// that has nothing to do with that CA.
func (h RootHistory) Heeding(distrusted DistrustedRoots, held pki.Certificates) RootHistory {
	if len(distrusted) == 0 {
		return h
	}
	for _, root := range h.all(nil).With(held...) {
		if distrusted.Has(root) && !h.Distrusted.Has(root) {
			h.Distrusted = h.Distrusted.With(root)
		}
	}
	return h
}

// WithOrphans returns the root history with those of the published roots that it has no
// record of. own is the Secret's present root, and may be nil.
func (h RootHistory) WithOrphans(published pki.Certificates, own *x509.Certificate, now time.Time) RootHistory {
	known := h.all(own)
	for _, root := range published.Unexpired(now) {
		if !known.Contains(root) && !h.Distrusted.Has(root) {
			h.Orphaned = appendNew(h.Orphaned, root, now)
		}
	}
	return h
}
