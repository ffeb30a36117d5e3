//go:build upgrade

package upgrade

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// certletRotation has the release rotate and distrust a certlet issuer's root, up to a step.
func certletRotation(kind string, stop step) func(*scenario) {
	return func(s *scenario) {
		spec := "{}"
		if stop != trustStep {
			spec = "{overlap: 2s}" // this ends Trust even under longSettle
		}
		issuer := s.certletIssuer(kind, spec)
		r := newRotation(s, issuer, stop)
		if stop != finished {
			s.slowDown()
		}
		harness.Eventually(s.t, "the issuer's first root to show", func() error {
			if len(s.issuerStatus(issuer).Roots) == 0 {
				return errors.New("its status has none")
			}
			return nil
		})
		s.releasedCLI("rotate", kind+"/"+issuer.Name, "--distrust")
		r.awaitStop()

		r.upgradeAndFinish(s.issuerIn(stop, issuer), s.issuerIn(finished, issuer))
	}
}

// caRotation has the release renew and distrust the root of a `ca` Issuer, up to a step.
func caRotation(stop step) func(*scenario) {
	return func(s *scenario) {
		const root = "root"
		r := newRotation(s, s.caIssuer(root, s.selfSignedIssuer()), stop)
		// The leaves show Trust. The root shows Retire from the moment that it is
		// distrusted, so only the Secrets tell a Switch from a Retire step.
		shown := s.certificateIn(retireStep, root)
		switch stop {
		case trustStep:
			s.slowDown()
			s.releasedCLI("renew", root, "--distrust")
			r.awaitStop()
			shown = s.certificateIn(trustStep, r.leaves[0].Secret)
		case switchStep, retireStep:
			// Trust ends only under shortSettle, and Retire lasts only under longSettle.
			s.releasedCLI("renew", root)
			r.awaitStop()
			s.slowDown()
			harness.Update(s.t, s.Cluster, s.namespace, root, func(certificate *cmapi.Certificate) {
				metav1.SetMetaDataAnnotation(&certificate.ObjectMeta, certletv1.DistrustAnnotation, fingerprint(r.old))
			})
		case finished:
			s.releasedCLI("renew", root, "--distrust")
			r.awaitStop()
			shown = s.certificateIn(finished, root)
		}

		r.upgradeAndFinish(shown, s.certificateIn(finished, root))
	}
}

func fingerprint(root *x509.Certificate) string { return fmt.Sprintf("%x", sha256.Sum256(root.Raw)) }

// A rotation is two webhooks under a CA that moves from one root to the next.
type rotation struct {
	*scenario
	// stop is how far the release gets.
	stop      step
	leaves    []*harness.Webhook
	old, next *x509.Certificate
	// due names the leaves that are still under the old root by then.
	due []string
}

func newRotation(s *scenario, issuer cmmeta.IssuerReference, stop step) *rotation {
	s.t.Helper()
	r, names := &rotation{scenario: s, stop: stop}, []string{"first", "second"}
	switch stop {
	case trustStep:
		r.due = names
	case switchStep:
		names[1], r.due = held, []string{held}
	}
	for _, name := range names {
		s.issue(name, issuer)
		r.leaves = append(r.leaves, s.serve(name, serverLag))
	}
	r.old = s.rootOf(names[0])
	return r
}

// awaitStop follows a rotation that has been asked for until it is where it stops.
func (r *rotation) awaitStop() {
	r.t.Helper()
	r.next = r.awaitNextRoot(r.leaves[0], r.old)
	harness.Eventually(r.t, "the release's rotation", r.stopped)
}

func (r *rotation) stopped() error { return r.checkLeaves(r.due, r.stop != finished) }

// checkLeaves returns nil if the leaves in behind are under the old root and the
// others have finished their move to the next, and if every ca.crt and caBundle
// has the next root and, only if oldTrusted, the old one.
func (r *rotation) checkLeaves(behind []string, oldTrusted bool) error {
	for _, leaf := range r.leaves {
		secret, under := r.secret(leaf.Secret), r.next
		if slices.Contains(behind, leaf.Secret) {
			under = r.old
		} else if err := r.certificateIn(finished, leaf.Secret)(); err != nil {
			return err
		}
		if err := harness.Leaf(r.t, secret).CheckSignatureFrom(under); err != nil {
			return fmt.Errorf("%s is not under root %s: %w", leaf.Secret, fingerprint(under), err)
		}
		for place, bundle := range map[string][]byte{"ca.crt": secret.Data["ca.crt"], "caBundle": leaf.CABundle(r.t)} {
			roots := harness.Roots(r.t, bundle)
			if hasOld, hasNext := slices.ContainsFunc(roots, r.old.Equal), slices.ContainsFunc(roots, r.next.Equal); hasOld != oldTrusted || !hasNext {
				return fmt.Errorf("the %s of %s has old=%t and next=%t, want old=%t and next=true", place, leaf.Secret, hasOld, hasNext, oldTrusted)
			}
		}
	}
	return nil
}

// upgradeAndFinish wants the checkout to end the rotation under the very root
// that the release made. The checks are of the CA's status before and after.
func (r *rotation) upgradeAndFinish(showsStop, showsEnd func() error) {
	r.t.Helper()
	r.upgrade(r.stopped, showsStop)

	harness.Eventually(r.t, "the rotation to finish", func() error { return errors.Join(r.checkLeaves(nil, false), showsEnd()) })
	for _, leaf := range r.leaves {
		r.WaitReady(r.t, r.namespace, leaf.Secret)
		r.awaitServed(leaf)
	}
	r.wantOldRootKeptOut()
	if r.stop == finished {
		r.finishUntouched()
	} else {
		r.finish(r.due...)
	}
}

// wantOldRootKeptOut plays a sync that brings the distrusted root back. Only the
// stored record of the distrust can tell certlet to take it out again.
func (r *rotation) wantOldRootKeptOut() {
	r.t.Helper()
	webhook := r.leaves[0]
	harness.Update(r.t, r.Cluster, "", webhook.ConfigurationName(), func(configuration *admissionv1.ValidatingWebhookConfiguration) {
		bundle := &configuration.Webhooks[0].ClientConfig.CABundle
		*bundle = slices.Concat(*bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.old.Raw}))
	})
	webhook.WaitDropped(r.t, r.old)
}
