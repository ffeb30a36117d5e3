package authority

import (
	"crypto/x509"
	"slices"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
)

// Supply is what the Secret in spec.ca offers. The zero value is that of an issuer with no spec.ca.
type Supply struct {
	// CA is nil if Fault says why there is none to use.
	CA    *CA
	Fault *problem.Problem
	// Coming are the roots that the Secret is about to move to, if certlet writes it.
	Coming pki.Certificates
	// Told is what the CAs above have decided of their roots.
	Told rotation.Distrusts
	// Until is when the same Secret can next offer something else, or zero.
	Until time.Time
}

// Refused returns the supply with its CA turned down, unless fault is nil.
func (y Supply) Refused(fault *problem.Problem) Supply {
	if fault != nil {
		y.CA, y.Fault = nil, fault
	}
	return y
}

// NewSuppliedState makes a CA that signs with ca, and has an empty root history.
func NewSuppliedState(ca CA, now time.Time) State {
	ca.since = now
	return State{Signing: ca}.noting(ca)
}

// Same reports whether both give their leaves the same chain.
func (c CA) Same(other CA) bool {
	return pki.Certificates(c.Chain).Equal(pki.Certificates(other.Chain)) && c.Cross.Equal(other.Cross)
}

// ExpiringFrom is when a supplied CA enters the last third of its life, or of that of a
// certificate above it which ends sooner. It is zero for a root that renews itself.
func (c CA) ExpiringFrom() time.Time {
	if !c.Supplied {
		return time.Time{}
	}
	first := pki.Certificates(c.Chain).FirstToExpire()
	return first.NotAfter.Add(-first.NotAfter.Sub(first.NotBefore) / 3)
}

// Heeding returns the CA with what the CAs above have decided of its roots. It runs a Retire
// step of its own for a root that they are about to distrust.
func (s State) Heeding(told rotation.Distrusts, now time.Time) State {
	// A root that was only coming may merely have been withdrawn, and may come again.
	s.keyless.Pending = slices.DeleteFunc(slices.Clone(s.keyless.Pending), func(coming rotation.DatedRoot) bool { return told.Distrusted.Has(coming.Root) })
	history := s.History().Heeding(told.Distrusted, pki.Certificates{s.Signing.Root()})
	return s.withHistory(history.Requesting(told.Requested.Has, s.Signing.Root(), now))
}

// withSupplied takes ca as the next CA. One under the signing root signs at once, as every
// reader has that root already.
func (s State) withSupplied(ca CA, now time.Time) State {
	if s.Next != nil && !s.Next.Root().Equal(ca.Root()) {
		s = s.withoutNext(now)
	}
	if s = s.noting(ca); ca.Root().Equal(s.Signing.Root()) {
		ca.since = s.Signing.since
		return s.signingWith(ca)
	}
	history := s.History()
	ca.since = history.PendingSince(ca.Root())
	s.Next = &ca
	return s.withHistory(history)
}

// withComing publishes the roots that the supplied CA will move to, so that the rotation above
// finds them in the leaves, and waits for their readers. Others may have signed under one that is
// no longer coming, so it stays trusted.
func (s State) withComing(coming pki.Certificates, now time.Time) State {
	history := s.keyless
	history.Pending = nil
	for _, pending := range s.keyless.Pending {
		if coming.Contains(pending.Root) {
			history.Pending = append(history.Pending, pending)
		} else {
			history = history.Switched(pending.Root, s.Signing.Root(), now)
		}
	}
	for _, root := range coming.Without(history.Distrusts().Rejects) {
		if history.PendingSince(root).IsZero() {
			history.Pending, s = append(history.Pending, rotation.DatedRoot{Root: root, Since: now}), s.under(root)
		}
	}
	return s.withHistory(history)
}

// WasSupplied reports whether root came with a supplied CA.
func (s State) WasSupplied(root *x509.Certificate) bool {
	of := func(ca *CA) bool { return ca != nil && ca.Supplied && ca.Root().Equal(root) }
	return of(&s.Signing) || of(s.Next) || slices.Contains(s.foreign, pki.Fingerprint(root))
}

func (s State) noting(ca CA) State {
	if len(ca.Chain) > 1 {
		return s.under(ca.Root())
	}
	return s
}

func (s State) under(root *x509.Certificate) State {
	if fingerprint := pki.Fingerprint(root); !slices.Contains(s.foreign, fingerprint) {
		s.foreign = append(slices.Clip(s.foreign), fingerprint)
	}
	return s
}

// UnmetRequest reports a rotation or a distrust that has to wait for another supplied CA, or is nil.
func (s State) UnmetRequest(issuer Issuer) *problem.Problem {
	if !s.Signing.Supplied || s.Next != nil {
		return nil
	}
	const how = "a supplied CA cannot renew itself. Put a CA under another root in the Secret of spec.ca, or remove spec.ca"
	switch root := pki.ShortFingerprint(s.Signing.Root()); {
	case s.distrusting():
		return problem.New(rotation.ReasonDistrustNotApplied, "Root %s is to be distrusted, and still signs: %s", root, how)
	case s.askedToRotate(issuer):
		return problem.New("RotationNotApplied", "%s names root %s, but %s; or remove the annotation", certletv1.RotateAnnotation, root, how)
	default:
		return nil
	}
}
