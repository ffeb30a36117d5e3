package pki

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/schedule"
)

const (
	// maxSignatureChecks bounds the search for a chain, as crypto/x509 does.
	maxSignatureChecks = 200
	// maxPaths bounds it where twins multiply the ways up.
	maxPaths = 64
)

// Paths are the chains that lead up from one name and key, the best first. There are several
// where a CA has twins: certificates with its name and key, from a renewal or from another root.
// The list is never empty.
type Paths []Chain

// FindPaths follows each of starts up through pool and anchors, as far as it goes. The best path
// reaches one of anchors, ends in a root, and has key identifiers that fit, in that order of weight.
// Between roots the order of the arguments then decides, since clients may know only the first.
// Under one root, the path that lasts longest wins.
func FindPaths(starts, pool, anchors Certificates) (Paths, error) {
	s := pathSearch{pool: pool.With(anchors...)}
	for _, start := range starts {
		s.extend(Chain{start})
	}
	if len(s.found) == 0 {
		return nil, s.err
	}
	first := func(a, b Chain, has func(Chain) bool) int {
		if has(a) == has(b) {
			return 0
		} else if has(a) {
			return -1
		}
		return 1
	}
	unsorted := slices.Clone(s.found)
	rootRank := func(c Chain) int {
		return slices.IndexFunc(unsorted, func(other Chain) bool {
			return twins(other.Root(), c.Root()) && bytes.Equal(other.Root().RawIssuer, c.Root().RawIssuer)
		})
	}
	slices.SortStableFunc(s.found, func(a, b Chain) int {
		return cmp.Or(
			first(a, b, func(c Chain) bool { return c.Reaches(anchors) }),
			first(a, b, func(c Chain) bool { return SelfSigned(c.Root()) }),
			first(a, b, func(c Chain) bool { return c.misidentified() == nil }),
			cmp.Compare(rootRank(a), rootRank(b)),
			b.End().Compare(a.End()))
	})
	return s.found, nil
}

type pathSearch struct {
	pool   Certificates
	checks int
	found  Paths
	// err is why a path was given up.
	err error
}

func (s *pathSearch) extend(chain Chain) {
	if len(s.found) == maxPaths {
		return
	}
	parents := s.parents(chain)
	switch {
	case s.checks > maxSignatureChecks:
		s.err = fmt.Errorf("more than %d certificates claim to be its issuer", maxSignatureChecks)
	case len(parents) == 0:
		s.found = append(s.found, chain)
	case len(chain) == MaxChainLength:
		s.err = fmt.Errorf("the chain is longer than the limit of %d certificates", MaxChainLength)
	default:
		for _, parent := range parents {
			s.extend(append(slices.Clip(chain), parent))
		}
	}
}

// parents lists the twins that issued the chain's top. It takes one signature to find them all.
func (s *pathSearch) parents(chain Chain) Certificates {
	top := chain.Root()
	if s.checks > maxSignatureChecks || SelfSigned(top) {
		return nil
	}
	named := s.pool.Without(func(parent *x509.Certificate) bool {
		circular := slices.ContainsFunc(chain, func(below *x509.Certificate) bool { return twins(below, parent) })
		return !bytes.Equal(top.RawIssuer, parent.RawSubject) || circular || !mayIssue(parent)
	})
	for _, parent := range named {
		if s.checks++; s.checks > maxSignatureChecks {
			break
		}
		if presumedSignedBy(top, parent) {
			return named.Without(func(other *x509.Certificate) bool { return !twins(other, parent) })
		}
	}
	return nil
}

// mayIssue takes a version 1 root for a CA, as clients do. That version has no extension to say so in.
func mayIssue(cert *x509.Certificate) bool {
	return cert.IsCA || cert.Version == 1 && bytes.Equal(cert.RawIssuer, cert.RawSubject)
}

func twins(a, b *x509.Certificate) bool {
	return bytes.Equal(a.RawSubject, b.RawSubject) && bytes.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo)
}

// At returns the best path that works at now, or the best of all if none does.
func (p Paths) At(now time.Time) Chain {
	if len(p) == 1 {
		return p[0]
	}
	return p[max(0, slices.IndexFunc(p, func(c Chain) bool { return c.worksAt(now) }))]
}

func (c Chain) worksAt(now time.Time) bool {
	return c.CheckDates(now) == nil && c.CheckConstraints(nil) == nil
}

// ForSigning is At, but leaves a path that is near its end for a longer one to a root, so that the
// rotation has time. It also returns when the choice can next change, or zero.
func (p Paths) ForSigning(now time.Time) (chosen Chain, until time.Time) {
	chosen = p.At(now)
	if len(p) == 1 {
		return chosen, until
	}
	for _, path := range p {
		if !now.Before(chosen.nearEnd()) && path.End().After(chosen.End()) && SelfSigned(path.Root()) && path.worksAt(now) {
			chosen = path
		}
		for _, t := range []time.Time{path.Start(), path.nearEnd(), path.End()} {
			if t.After(now) {
				until = schedule.Earliest(until, t)
			}
		}
	}
	return chosen, until
}

// nearEnd is 30 days before the chain ends, or less if that is over a third of the life of the certificate that ends it.
func (c Chain) nearEnd() time.Time {
	first := Certificates(c).FirstToExpire()
	return first.NotAfter.Add(-min(30*24*time.Hour, first.NotAfter.Sub(first.NotBefore)/3))
}

// Avoiding leaves out the paths to a rejected root, unless no path to another root remains.
func (p Paths) Avoiding(rejected func(root *x509.Certificate) bool) Paths {
	others := slices.DeleteFunc(slices.Clone(p), func(c Chain) bool { return rejected(c.Root()) })
	if !slices.ContainsFunc(others, func(c Chain) bool { return SelfSigned(c.Root()) }) {
		return p
	}
	return others
}

// Preferring returns the paths with those first that end in root.
func (p Paths) Preferring(root *x509.Certificate) Paths {
	elsewhere := func(c Chain) bool { return !c.Root().Equal(root) }
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(p), elsewhere),
		slices.DeleteFunc(slices.Clone(p), func(c Chain) bool { return !elsewhere(c) }))
}

// CrossCertificates lists the intermediates by which the paths that are valid at now lead to
// other roots than chain does. A server sends them too, for clients that have only such a root.
func (p Paths) CrossCertificates(chain Chain, now time.Time) Certificates {
	// Such a root may be absent, so it is known by the name that a certificate gives its issuer.
	leadsElsewhere := func(cert *x509.Certificate) bool {
		return !slices.ContainsFunc(chain, func(own *x509.Certificate) bool { return bytes.Equal(own.RawIssuer, cert.RawIssuer) })
	}
	var cross Certificates
	for _, path := range p {
		if path.CheckDates(now) == nil && slices.ContainsFunc(path, leadsElsewhere) {
			cross = cross.With(Certificates(path).Without(SelfSigned).Without(Certificates(chain).Contains)...)
		}
	}
	return cross
}
