package certimport_test

import (
	"runtime"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
)

const (
	synced   = "Ready=True/Synced"
	trusting = "Ready=True/Synced Rotating=True/Trust"
)

func TestNewRootReachesTheTargetFirst(t *testing.T) {
	for name, once := range map[string]bool{"as a replica": false, "under --once": true} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, once)
			s.start()
			s.watchTrust()
			old, release := s.source.held, s.Hold("inject")
			next := s.offerNewRoot()
			s.Run(time.Minute)
			s.wantServed(old)
			s.wantConditions(trusting)
			if s.source.polls != 1 || s.source.exports != 0 {
				t.Errorf("the wait took %d polls and %d exports, want only the poll that began it", s.source.polls, s.source.exports)
			}

			release()
			s.Run(rotation.Load - time.Millisecond)
			s.wantServed(old)
			s.Run(10 * time.Second)
			s.wantServed(next)
			s.wantConditions(synced)
			s.wantExports(1)
			s.wantEvents("RotationTrust", "Synced", "RotationSwitch")

			// A server may still present the old certificate, so a wiped target gets its root back.
			s.OnWrite = nil
			s.Run(2 * time.Hour)
			s.Edit(s.target, func() { s.target.Webhooks[0].ClientConfig.CABundle = nil })
			s.Run(time.Second)
			if bundle := s.bundle(); !bundle.Contains(old.Issuer.Certificate) || !bundle.Contains(next.Issuer.Certificate) {
				t.Errorf("the wiped target got %d roots, want the old one and the new one", len(bundle))
			}
			if cas := s.content().CAs; len(cas) != 1 || !cas[0].Equal(next.Issuer.Certificate) {
				t.Errorf("ca.crt has %d roots, want the source's alone", len(cas))
			}
		})
	}
}

func TestCrashAtAnyWriteOfTheHandover(t *testing.T) {
	for writes := 1; writes <= 4; writes++ {
		s := importing(t)
		s.watchTrust()
		s.source.held = s.issue(s.newRoot(), 30*day)
		s.Crash()
		s.CrashAfter(writes)
		s.Run(time.Minute)
		s.wantServed(s.source.held)
		s.wantConditions(synced)
		s.wantExports(1)
	}
}

func TestNewRootWaitsForTheModeToBeKnown(t *testing.T) {
	s := importing(t)
	s.watchTrust()
	s.source.held, s.mode.ready = s.issue(s.newRoot(), 30*day), make(chan struct{})
	s.Crash()
	s.Run(time.Second)
	s.mode.decide()
	for !s.process.Activity.IdleFor(0) { // the loops queue their keys on goroutines of their own
		runtime.Gosched()
	}
	s.Run(time.Minute)
	s.wantServed(s.source.held)
}

func TestNothingToWaitFor(t *testing.T) {
	for name, next := range map[string]func(*shop) *acmtest.Issued{
		"the same root": func(s *shop) *acmtest.Issued { return s.issue(s.source.held.Issuer, day) },
		"a root renewed with its key": func(s *shop) *acmtest.Issued {
			return s.issue(s.rootWith(s.source.held.Issuer.Key), day)
		},
		"a chain with no root": func(s *shop) *acmtest.Issued {
			next := s.issue(s.newRoot(), day)
			next.Issuer = nil
			return next
		},
		"no target": func(s *shop) *acmtest.Issued {
			s.Delete(s.target)
			s.Run(0)
			return s.issue(s.newRoot(), day)
		},
		"an expired certificate": func(s *shop) *acmtest.Issued {
			s.Jump(31 * day)
			return s.issue(s.newRoot(), day)
		},
		"a damaged key": func(s *shop) *acmtest.Issued {
			s.Edit(s.secret, func() { s.secret.Data[corev1.TLSPrivateKeyKey] = []byte("junk") })
			return s.issue(s.newRoot(), day)
		},
		"a deleted Secret": func(s *shop) *acmtest.Issued {
			s.Delete(s.secret)
			return s.issue(s.newRoot(), day)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := importing(t)
			s.wantServed(s.offer(next(s)))
			s.wantConditions(synced)
			s.wantEvents("Synced")
		})
	}
}

func TestSourceChangesItsMindDuringTrust(t *testing.T) {
	s := importing(t)
	s.watchTrust()
	old := s.source.held
	abandoned := s.offerNewRoot()
	s.offer(old)
	s.wantConditions(synced)
	if s.Run(time.Minute); s.bundle().Contains(abandoned.Issuer.Certificate) {
		t.Error("the target keeps a root that was never used")
	}
	s.wantExports(0)

	// Unlike a lost self-signed key, the source can come back to that root.
	s.offer(abandoned)
	s.wantServed(old)
	s.Run(time.Minute)
	s.wantServed(abandoned)
}

func TestExportUnderYetAnotherRootWaitsInMemory(t *testing.T) {
	s := importing(t)
	s.watchTrust()
	last := s.issue(s.newRoot(), 30*day)
	s.source.beforeExport = last
	s.offerNewRoot()
	s.Run(time.Minute)
	s.wantServed(last)
	s.wantExports(1)
}

func TestSourceFailsDuringTrust(t *testing.T) {
	s := importing(t)
	s.watchTrust()
	old := s.source.held
	next := s.offerNewRoot()
	s.source.fault = problem.New(importsource.Unreachable, "Down.")
	s.Run(time.Minute)
	s.wantServed(old)
	s.wantConditions("Ready=False/Unreachable")
	if s.source.polls > 7 {
		t.Errorf("%d polls in a minute: they do not back off", s.source.polls)
	}
	s.source.fault = nil
	s.Run(2 * time.Minute)
	s.wantServed(next)
	s.wantExports(1)
}

func TestPendingRootIsPublishedAgainIfItIsRemoved(t *testing.T) {
	s := importing(t)
	s.watchTrust()
	release := s.Hold("inject")
	next := s.offerNewRoot()
	s.Edit(s.secret, func() { delete(s.secret.Annotations, certletv1.RootsAnnotation) })
	s.Run(time.Second)
	release()
	s.Run(10 * time.Second)
	s.wantServed(next)
}

func TestImmutableSecretGetsNoPendingRoot(t *testing.T) {
	s := importing(t)
	s.Edit(s.secret, func() { s.secret.Immutable = new(true) })
	if next := s.offerNewRoot(); s.bundle().Contains(next.Issuer.Certificate) {
		t.Error("the target trusts a root that the Secret can never use")
	}
	s.wantConditions("Ready=False/SecretNotWritable")
}

func TestAdoptionWaitsForTrust(t *testing.T) {
	s := newShop(t, false)
	old := s.issue(s.newRoot(), day)
	s.secret.Type, s.secret.Annotations = corev1.SecretTypeTLS, map[string]string{cmapi.AllowsInjectionFromSecretAnnotation: "true"}
	s.secret.Data = map[string][]byte{"tls.crt": old.PEM(), "tls.key": old.KeyPEM(), "ca.crt": old.Issuer.PEM()}
	s.Create(s.secret)
	s.Run(time.Minute)
	s.watchTrust()

	s.source.held, s.imp.Annotations = s.issue(s.newRoot(), day), map[string]string{certletv1.AdoptAnnotation: "true"}
	s.Create(s.imp)
	s.Run(0)
	s.wantConditions("Ready=False/Adopting Rotating=True/Trust")
	s.Run(time.Minute)
	s.wantServed(s.source.held)
	s.wantConditions(synced)
	s.wantEvents("RotationTrust", "Synced", "RotationSwitch")
}

func TestAnotherWritersRootIsNotRemembered(t *testing.T) {
	s := importing(t)
	other := s.issue(s.newRoot(), day)
	s.Edit(s.secret, func() {
		s.secret.Data = map[string][]byte{"tls.crt": other.PEM(), "tls.key": other.KeyPEM(), "ca.crt": other.Issuer.PEM()}
	})
	s.Run(time.Minute)
	s.wantServed(s.source.held)
	if history := s.content().History.Annotation(); history != "" {
		t.Errorf("the root history is %s", history)
	}
}
