package certificate

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// distrusts is all that is asked of one Secret's roots.
type distrusts struct {
	// asked is the Certificate's own annotation, and told is what CAs have decided.
	asked rotation.DistrustAnnotation
	told  rotation.Distrusts
	// orphans are roots that asked names, and that only the Secret's readers still hold.
	orphans pki.Certificates
	// issuerRoot is the root that the issuer signs under, if it has one, once issuerRead is set.
	issuerRoot *x509.Certificate
	issuerRead bool
}

// recordedIn returns a Secret's root history with the distrusts that concern it.
func (d distrusts) recordedIn(c tlssecret.Content, now time.Time) rotation.RootHistory {
	history := c.History.WithOrphans(d.orphans, c.Root, now).
		WithRequests(d.asked, c.Root, now).
		Announcing(c.Announces, d.orphans.With(c.Root)).
		Heeding(d.told.Distrusted, c.CAs.With(c.Root))
	if d.issuerRead {
		history = history.Deferring(d.issuerRoot)
	}
	return history
}

// issuerRootOf is the root under which c's issuer signs, or nil if it has none. ca is nil for
// a third party, whose root is known only from its latest answer.
func issuerRootOf(c tlssecret.Content, ca *rotation.IssuingCA) *x509.Certificate {
	switch pending := c.History.Pending; {
	case ca != nil:
		return ca.Chain.Root()
	case c.SelfSigned:
		return nil
	case len(pending) > 0:
		return pending[len(pending)-1].Root
	default:
		return c.Root
	}
}

// with lists the distrusts that hold for a Secret, given its root history from recordedIn.
func (d distrusts) with(history rotation.RootHistory) rotation.Distrusts {
	return history.Distrusts().Join(d.told)
}

// forbids reports whether a Secret must not move to root. A root that it has only withdrawn,
// or whose distrust a restored CA Secret has lost, is trusted again once nothing asks otherwise.
func (d distrusts) forbids(c tlssecret.Content, root *x509.Certificate) bool {
	recorded := c.History.Distrusted
	return d.told.Distrusted.Has(root) || recorded.Final(root) || recorded.Has(root) && (d.asked.Names(root) || d.told.Requested.Has(root))
}

func (p *pass) allDistrusts() rotation.Distrusts {
	return p.distrusts.with(p.distrusts.recordedIn(p.current, p.Now))
}

// readDistrusts gathers the announcements that reach the Certificate, and looks for the roots
// that its annotation names and that its Secret has no record of or, as a root CA, has yet to announce.
func (p *pass) readDistrusts(ctx context.Context) (err error) {
	d := &p.distrusts
	if d.told, err = p.Resolver.Announced(ctx, p.crt.Namespace); err != nil {
		return err
	}
	known := p.allDistrusts()
	p.WakeAt(p.memory.nextSearch(len(d.asked.Unmatched(known)) > 0, p.Now))
	if p.current.IsRootCA() {
		known = known.Announced()
	}
	if len(d.asked.Unmatched(known)) == 0 {
		return nil
	}
	held := p.current.CAs.With(p.Surveyor.HeldByReaders(ctx, p.scope)...)
	if p.current.IsRootCA() {
		ofLeaves, err := p.Surveyor.HeldBySecrets(ctx, p.Resolver.Reach(p.crt.Namespace), func(*corev1.Secret) bool { return true })
		if err != nil {
			return err
		}
		held = append(held, ofLeaves.Without(func(root *x509.Certificate) bool { return !p.current.Announces(root) })...)
	}
	d.orphans = held.Without(func(root *x509.Certificate) bool { return !d.asked.Names(root) })
	return nil
}

// distrustInPlace carries distrusts out for a Secret that this pass could not bring up to
// date, so that no fault of a Certificate keeps a leaked root trusted. If the certificate
// is under such a root, it stays and stops working.
func (p *pass) distrustInPlace(ctx context.Context, o *outcome) error {
	if p.secret == nil || p.current.Certificate != p.crt.Name {
		return nil
	}
	if o.phase.withoutIssuer() {
		recorded, err := p.Resolver.RecordedBy(ctx, p.crt.Namespace, p.crt.Spec.IssuerRef, p.current.Issuer)
		if err != nil {
			return err
		}
		p.distrusts.told = p.distrusts.told.Join(recorded)
	}
	state := rotation.State{History: p.distrusts.recordedIn(p.current, p.Now), Own: p.current.Root}
	if slices.ContainsFunc(state.History.Requested, func(request rotation.DistrustedRoot) bool { return !request.Deferred }) {
		if p.memory.stuckSince.IsZero() {
			p.memory.stuckSince = p.Now
		}
		state.StuckSince = p.memory.stuckSince
	}
	result := p.Surveyor.Advance(ctx, p.scope, state, p.Now)
	if result.Waiting != nil {
		o.waiting = result.Waiting
		p.WakeAt(result.Wake)
	}
	if result.History.Distrusts().Annotation() == p.current.History.Distrusts().Annotation() && !slices.ContainsFunc(p.current.CAs, result.History.Distrusted.Has) {
		return nil
	}

	c := p.current.WithHistory(result.History, false)
	written, err := p.Secrets.WriteDistrusts(ctx, p.crt, c, p.secret, p.Now)
	if err != nil {
		return fmt.Errorf("cannot record a distrust in Secret %q: %w", p.secret.Name, err)
	}
	if written == nil {
		return nil
	}
	p.current.History, p.memory.secretVersion = c.History, ""
	p.rotationReport(ctx).Steps(result, reasonDistrusted)
	p.memory.reporter.Stored(result, p.Now)
	if lost := tlssecret.LostTruststores(p.secret, written); len(lost) > 0 {
		p.Cluster.Events.Warn(p.crt, problem.New("TruststoreRemoved", "%s held a distrusted root and could not be encoded again, so it has been removed from Secret %q. It comes back once the Certificate is Ready",
			strings.Join(lost, " and "), p.secret.Name))
	}
	return nil
}
