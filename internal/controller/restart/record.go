package restart

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/workload"
)

// maxOwed bounds the record of a workload that is stuck through many renewals.
const maxOwed = 256

// record is what a workload's pods have loaded: all of Seen, but for the changes in Owed,
// which some pod still lacks. Its JSON form is a stored format.
type record struct {
	Seen []content `json:"seen,omitempty"`
	Owed []change  `json:"owed,omitempty"`
}

// content is as much of some material as tells whether a pod needs it anew. It is empty for
// an object that a pod can mount, and that holds nothing of certlet's yet.
type content struct {
	workload.Material
	// Chain is a digest of what a server presents, and Under the fingerprint of its root.
	Chain string `json:"chain,omitempty"`
	Under string `json:"under,omitempty"`
	// Roots are those to trust or, for a signer, those that a pod's certificate may be under.
	Roots []root `json:"roots,omitempty"`
	// Ends is when a signer's present chain does, and so at the latest a certificate under it.
	Ends time.Time `json:"ends,omitzero"`
}

type root struct {
	Fingerprint string    `json:"fingerprint"`
	NotAfter    time.Time `json:"notAfter"`
}

func rootsOf(certs pki.Certificates) []root {
	roots := make([]root, len(certs))
	for i, cert := range certs {
		roots[i] = root{pki.Fingerprint(cert), cert.NotAfter.UTC()}
	}
	return roots
}

// digestOf gives a lone certificate's fingerprint.
func digestOf(chain []*x509.Certificate) string {
	sum := sha256.New()
	for _, cert := range chain {
		sum.Write(cert.Raw)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func (c content) empty() bool { return c.Chain == "" && len(c.Roots) == 0 }

func (c content) selfSigned() bool { return c.Chain != "" && c.Chain == c.Under }

func (c content) holds(fingerprint string) bool {
	return slices.ContainsFunc(c.Roots, func(r root) bool { return r.Fingerprint == fingerprint })
}

// change is a change of some material that a running pod needs.
type change struct {
	workload.Material
	What what `json:"what"`
	// Root is the fingerprint of the root that came or went, or that the old certificate is under.
	Root string `json:"root,omitempty"`
	// At is when new pods began to get it, or will. It is by the API server's clock, as the
	// creation of pods is. Noticed is when certlet knew of it, but no earlier, by its own clock.
	At      time.Time `json:"at"`
	Noticed time.Time `json:"noticed"`
}

type what string

const (
	newCertificate what = "NewCertificate"
	newRoot        what = "NewRoot"
	rootGone       what = "RootGone"
)

// String is for a message.
func (c change) String() string {
	switch c.What {
	case newRoot:
		return "a new root in " + c.Material.String()
	case rootGone:
		return "a root gone from " + c.Material.String()
	default:
		return "a new certificate from " + c.Material.String()
	}
}

func (r record) seen(material workload.Material) (content, bool) {
	i := slices.IndexFunc(r.Seen, func(c content) bool { return c.Material == material })
	if i < 0 {
		return content{}, false
	}
	return r.Seen[i], true
}

// compare returns the record with Seen brought up to date, and the changes that this makes,
// with no times yet. Material that the record does not know is taken as what the pods have
// loaded: either the annotation is new, or the pods have been waiting for that material.
func (r record) compare(mounts []mounted, now time.Time) (record, []change) {
	next := record{Owed: r.Owed}
	var changes []change
	for _, m := range mounts {
		switch before, known := r.seen(m.Material); {
		case !known && m.blocksStart:
		case !known:
			next.Seen = append(next.Seen, m.content)
		case m.empty():
			// To roll onto a deleted or damaged Secret would end the pods that still work.
			next.Seen = append(next.Seen, before)
		default:
			next.Seen, changes = append(next.Seen, m.content), append(changes, m.changesSince(before, now)...)
		}
	}
	return next, changes
}

// unusable says why a new pod would not get what the running ones have got from m, or is empty.
func (m mounted) unusable(rec record, now time.Time) string {
	switch before, _ := rec.seen(m.Material); {
	case m.empty() && !before.empty() && (m.blocksStart || m.presents || m.trusts):
		return "is missing or damaged"
	case m.signer != nil && !m.signer.canSign(now):
		return "has a CA that ends too soon to sign"
	default:
		return ""
	}
}

func (m mounted) changesSince(before content, now time.Time) []change {
	var changes []change
	if m.presents && m.Chain != before.Chain {
		changes = append(changes, change{Material: m.Material, What: newCertificate, Root: before.Under})
	}
	if m.signer != nil && m.presents && !before.Ends.IsZero() && before.Ends.Before(m.Ends) && before.Ends.Before(now.Add(m.signer.lifetime)) {
		// The former chain has cut the pods' certificates shorter than their age suggests.
		changes = append(changes, change{Material: m.Material, What: newCertificate})
	}
	for _, r := range m.Roots {
		if m.trusts && !before.holds(r.Fingerprint) {
			changes = append(changes, change{Material: m.Material, What: newRoot, Root: r.Fingerprint})
		}
	}
	for _, r := range before.Roots {
		switch {
		case m.holds(r.Fingerprint), !now.Before(r.NotAfter):
		case m.trusts:
			changes = append(changes, change{Material: m.Material, What: rootGone, Root: r.Fingerprint})
		case m.Kind == workload.Signer && m.presents:
			// The kubelet cannot be made to refresh a certificate, so only a new pod gets off this root.
			changes = append(changes, change{Material: m.Material, What: newCertificate, Root: r.Fingerprint})
		}
	}
	return changes
}

// owing adds a change that was made at, to a workload whose template has stamp.
func (r record) owing(c change, at, stamp, now time.Time) record {
	c.At, c.Noticed = at.UTC().Truncate(time.Second), now.UTC().Truncate(time.Millisecond)
	if !c.At.After(stamp) {
		c.At = stamp.UTC().Add(time.Second) // or the pods of the last rollout would pass for having it
	}
	owed := append(slices.Clip(r.Owed), c)
	r.Owed = owed[max(len(owed)-maxOwed, 0):]
	return r
}

// latest is the stamp of the rollout that gives pods all that they are owed.
func (r record) latest() time.Time {
	return slices.MaxFunc(r.Owed, func(a, b change) int { return a.At.Compare(b.At) }).At
}

func (r record) owes(material workload.Material, what what, fingerprint string) bool {
	return slices.ContainsFunc(r.Owed, func(c change) bool { return c.Material == material && c.What == what && c.Root == fingerprint })
}
