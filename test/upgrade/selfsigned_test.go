//go:build upgrade

package upgrade

import (
	"slices"

	"github.com/certlet/certlet/test/harness"
)

// The pending certificate's key ends with the release's process. So the checkout
// withdraws that certificate, and issues exactly one other.
func selfSignedInTrust(s *scenario) {
	const name = "webhook"
	old := harness.Leaf(s.t, s.issue(name, s.selfSignedIssuer()))
	webhook := s.serve(name, serverLag)
	s.injectConfigMap(held, name)
	s.slowDown()
	s.releasedCLI("renew", name)
	pending := s.awaitNextRoot(webhook, old)

	s.upgrade(s.certificateIn(trustStep, name))

	webhook.WaitDropped(s.t, pending)
	s.WaitReady(s.t, s.namespace, name)
	harness.Eventually(s.t, "the rotation to finish", s.certificateIn(finished, name))
	s.awaitServed(webhook)
	s.finish(name)
}

// A server that never reloads depends on a root that only the Secret's annotation remembers.
func previousRoot(s *scenario) {
	const name = "webhook"
	old := harness.Leaf(s.t, s.issue(name, s.selfSignedIssuer()))
	webhook := s.serve(name, harness.Never)
	s.releasedCLI("renew", name)
	next := s.awaitNextRoot(webhook, old)
	s.WaitServes(s.t, s.namespace, name, next, webhook.CABundle(s.t))
	s.WaitReady(s.t, s.namespace, name)

	s.upgrade(s.certificateIn(finished, name))

	if !slices.ContainsFunc(harness.Roots(s.t, s.injectConfigMap("later", name)), old.Equal) {
		s.t.Error("a new target does not get the previous root")
	}
	s.finishUntouched()
}
