package certimport_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
)

func (s *shop) wantPolls(want int) {
	s.t.Helper()
	if s.source.polls != want {
		s.t.Errorf("%d polls, want %d", s.source.polls, want)
	}
}

func TestAPollWaitsForItsTurn(t *testing.T) {
	for name, once := range map[string]bool{"as a replica": false, "under --once": true} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, once)
			s.start()
			s.source.queue = time.Minute
			next := s.offer(s.issue(s.source.held.Issuer, day))
			s.Edit(s.imp, func() { s.imp.Labels = map[string]string{"causes": "a-pass"} })
			s.Run(time.Minute - time.Second)
			s.wantPolls(0)
			if s.Read(s.imp); s.imp.Status.ObservedGeneration == s.imp.Generation {
				t.Error("the new spec counts as observed before its poll")
			}

			s.Run(time.Second)
			s.wantServed(next)
			if s.Read(s.imp); s.imp.Status.ObservedGeneration != s.imp.Generation || s.source.turns != 1 {
				t.Errorf("generation %d of %d is observed after %d turns, want the last after one", s.imp.Status.ObservedGeneration, s.imp.Generation, s.source.turns)
			}
		})
	}
}

func TestOnlyAHealthyImportPutsOffItsFirstPoll(t *testing.T) {
	s := importing(t)
	s.Crash()
	s.Run(0)
	s.wantPolls(0)
	s.Run(15 * time.Second)
	s.wantPolls(1)

	s.Crash()
	s.Edit(s.secret, func() { s.secret.Data[corev1.TLSPrivateKeyKey] = []byte("junk") })
	s.Run(0)
	s.wantServed(s.source.held)
}

func TestThrottling(t *testing.T) {
	for name, tc := range map[string]struct {
		then func(*shop)
		want string
	}{
		"alone":               {func(*shop) {}, synced},
		"and a restart":       {func(s *shop) { s.Crash() }, synced},
		"and a new spec":      {func(s *shop) { s.offer(s.source.held) }, "Ready=False/Throttled"},
		"and an expiry":       {func(s *shop) { s.Jump(30 * day) }, "Ready=False/Throttled"},
		"and a lost Secret":   {func(s *shop) { s.Delete(s.secret) }, "Ready=False/Throttled"},
		"and a broken ca.crt": {func(s *shop) { s.Edit(s.secret, func() { delete(s.secret.Data, "ca.crt") }) }, "Ready=False/Throttled"},
	} {
		t.Run(name, func(t *testing.T) {
			s := importing(t)
			s.source.fault = problem.New(importsource.Throttled, "Busy.")
			s.Run(65 * time.Minute)
			s.wantConditions(synced)
			s.wantEvents(importsource.Throttled)
			tc.then(s)
			s.Run(time.Minute)
			s.wantConditions(tc.want)
		})
	}
}

func TestAStatusWithoutObservedGenerationGetsIt(t *testing.T) {
	s := importing(t)
	s.Crash()
	s.EditStatus(s.imp, func() { s.imp.Status.ObservedGeneration = 0 })
	s.Run(time.Minute)
	if s.Read(s.imp); s.imp.Status.ObservedGeneration != 1 {
		t.Errorf("observedGeneration is %d, want 1", s.imp.Status.ObservedGeneration)
	}
	s.wantExports(0)
}
