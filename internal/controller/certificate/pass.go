package certificate

import (
	"context"
	"errors"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/internal/validate"
)

// pass is one reconciliation of one Certificate.
type pass struct {
	*kube.Pass[memory]
	*reconciler
	crt    *cmapi.Certificate
	memory *memory

	// secret is the Secret as it was read, or nil if there was none. current is
	// its content, and changes with the pass's own write.
	secret  *corev1.Secret
	current tlssecret.Content
	// owns tells that the Secret is this Certificate's to write, and wrote that the pass has.
	owns, wrote bool
	distrusts   distrusts
	// signer is nil for a third party's issuer.
	signer *signer.Signer
	scope  trust.Scope
}

// run is a pass up to its status write. An error that it returns is worth a
// retry, and the outcome is nil if nothing is known that the status could show.
func (p *pass) run(ctx context.Context) (*outcome, error) {
	o, err := p.updateSecret(ctx)
	if o == nil || !p.owns || endsPass(err) {
		return o.failedWith(err, p.StableMessage)
	}
	if stuck := err != nil || o.phase.withoutIssuer() || o.phase == phaseFailed || o.phase == phaseIssuing; !stuck {
		p.memory.stuckSince = time.Time{}
	} else if !p.wrote {
		if inPlace := p.distrustInPlace(ctx, o); inPlace != nil && (err == nil || problem.From(err) != nil || endsPass(inPlace)) {
			err = inPlace
		}
	}
	history := p.distrusts.recordedIn(p.current, p.Now)
	o.distrusts, o.requestFault = p.distrusts.with(history), history.RequestFault(p.current.Root)
	return o.failedWith(err, p.StableMessage)
}

// endsPass reports whether err leaves nothing to show, as another pass is about to follow.
func endsPass(err error) bool { return kube.IsRace(err) || errors.Is(err, kube.ErrDeferred) }

// updateSecret takes the Secret as far towards its spec as it can go now.
func (p *pass) updateSecret(ctx context.Context) (*outcome, error) {
	if err := p.readSecret(ctx); err != nil {
		return p.blocked(err)
	}
	in, err := p.readIssuer(ctx)
	if err != nil {
		return p.awaitIssuer(ctx, err)
	}
	if in.trigger != nil && in.trigger.kind == hasty && !p.hasty.allow(p.crt.Namespace, p.Now) {
		in.trigger = in.dueToCA()
		p.WakeAt(p.Now.Add(hastyInterval), youngUntil(in.current))
	}

	advanced := p.observe(ctx, in, nil)
	var a attempt
	switch {
	case mayIssue(in, advanced):
		if a, err = p.obtain(ctx, in); a.candidate != nil {
			advanced = p.observe(ctx, in, a.candidate) // the candidate may be under a root that readers lack
		}
	case in.trigger != nil:
		a.keySecret = pendingKeySecret(p.crt)
	default:
		p.memory.dropIssuance()
	}
	plan := decide(in, a, advanced)
	o := &outcome{phase: plan.phase, current: &p.current, trigger: in.trigger, attempt: a, waiting: plan.step.Waiting}
	if err == nil {
		err = p.carryOut(ctx, plan, o)
	}
	p.scheduleNext(plan, err)
	if matches := !in.mismatch || plan.issues && p.wrote; matches {
		o.caveats = caveatsOf(p.current, p.crt, p.caRenews(ctx))
		o.hastySchedule = hastySchedule(p.current, &p.crt.Spec)
		if p.signer != nil && o.trigger == nil {
			o.renewalRefusal = p.signer.RenewalRefusal(p.current.Leaf(), p.crt.Namespace)
		}
	}
	return o, err
}

// scheduleNext asks for the pass that follows one whose plan was carried out with err.
func (p *pass) scheduleNext(plan plan, err error) {
	if err != nil {
		// The plan's timer is for a Trust step that may never have begun.
		p.WakeAt(p.Now.Add(signer.Recheck))
		return
	}
	p.WakeAt(plan.wake)
	if plan.phase == phaseQueued || plan.phase == phaseTrusting && !plan.step.Waiting.Refused(p.Now) {
		p.StayInBacklog() // a wait of certlet's own making is no reason for the CA to pass this leaf over
	}
}

// readSecret returns a Problem for an invalid spec, or a Secret that is not the Certificate's
// to write. The Secret is read whatever the spec, since its certificate is still in use.
func (p *pass) readSecret(ctx context.Context) (err error) {
	if p.secret, err = p.Cluster.Secrets.Get(ctx, p.secretKey()); err != nil {
		return err
	}
	p.current, p.scope = tlssecret.Read(p.secret).At(p.Now), trust.OfCertificate(p.crt, nil, false)
	p.distrusts.asked = rotation.DistrustAnnotationIn(p.crt.Annotations)
	err = p.Secrets.MayWrite(ctx, tlssecret.Writer{Kind: tlssecret.ByCertificate, Name: p.crt.Name}, p.secretKey(), p.secret)
	if p.owns = err == nil; p.owns {
		err = p.readDistrusts(ctx)
	}
	if invalid := validate.Certificate(&p.crt.Spec); invalid != nil && (err == nil || problem.From(err) != nil) {
		return problem.New(reasonInvalidSpec, "The spec is invalid: %v", invalid)
	}
	return err
}

func (p *pass) secretKey() client.ObjectKey {
	return client.ObjectKey{Namespace: p.crt.Namespace, Name: p.crt.Spec.SecretName}
}

// readIssuer returns a Problem for an issuer that cannot sign.
func (p *pass) readIssuer(ctx context.Context) (_ inputs, err error) {
	if p.signer, err = p.Resolver.Resolve(ctx, p.crt.Namespace, p.crt.Spec.IssuerRef, p.Now); err != nil {
		return inputs{}, err
	}
	lineage, err := p.Resolver.Lineage(ctx, p.signer, p.Now)
	if err != nil {
		return inputs{}, err
	}
	var ca *rotation.IssuingCA
	// A Certificate that is its own CA would see that CA change with each of its
	// issuances, and be reissued for ever.
	if p.signer != nil && !slices.Contains(lineage, p.secretKey()) {
		ca = p.signer.CA
	}
	if ca != nil {
		if p.distrusts.told = p.distrusts.told.Join(ca.History.Distrusts()); p.distrusts.forbids(p.current, ca.Chain.Root()) {
			return inputs{}, signer.UnderDistrustedRoot("The CA of "+p.signer.Issuer, ca.Chain.Root())
		}
	}
	p.distrusts.issuerRoot, p.distrusts.issuerRead = issuerRootOf(p.current, ca), true
	p.scope = trust.OfCertificate(p.crt, lineage, ca != nil)
	return newInputs(p.crt, p.current, ca, p.distrusts, p.Now), nil
}

// blocked ends a pass that could not read or use its spec, Secret or issuer. A Problem
// becomes the outcome, and any other error is retried.
func (p *pass) blocked(err error) (*outcome, error) {
	configErr := problem.From(err)
	if configErr == nil {
		return nil, err
	}
	p.WakeAt(p.Now.Add(signer.Recheck))
	o := &outcome{phase: phaseBlocked, configErr: configErr}
	// An invalid spec may name a Secret by mistake, which must not pass for the Certificate's.
	if p.owns && (configErr.Reason != reasonInvalidSpec || p.current.Certificate == p.crt.Name) {
		o.current = &p.current
	}
	return o, nil
}

// awaitIssuer is blocked for an issuer that cannot sign. It still writes a temporary
// certificate if the Certificate asks for one, so that its server can start.
func (p *pass) awaitIssuer(ctx context.Context, err error) (*outcome, error) {
	o, err := p.blocked(err)
	if err != nil {
		return nil, err
	}
	o.phase, o.trigger = phaseWaiting, newInputs(p.crt, p.current, nil, p.distrusts, p.Now).trigger
	if !wantsTemporary(p.crt, p.current) {
		return o, nil
	}
	key, err := p.nextKey()
	if key != nil {
		err = p.writeTemporary(ctx, key)
	}
	return o, err
}

// observe asks the Secret's readers what its rotation needs to know, and advances it.
func (p *pass) observe(ctx context.Context, in inputs, c *candidate) advance {
	successor := in.successor(c)
	state := in.rotationTo(successor, p.Resolver.TrustSettle)
	return advance{p.Surveyor.Advance(ctx, p.scope, state, p.Now), successor}
}

// obtain tries to get a candidate, on the direct or the request path, without waiting
// for a turn, a key or an answer.
func (p *pass) obtain(ctx context.Context, in inputs) (attempt, error) {
	if in.trigger.kind == caChanged && in.ca != nil && !in.distrusting {
		if p.memory.turn.IsZero() {
			p.memory.turn = p.pacer.Turn(in.ca.Chain.Root(), p.current.Chain.End(), p.Now)
		}
		if p.memory.turn.After(p.Now) {
			return attempt{queuedUntil: p.memory.turn}, nil
		}
	}
	if p.signer != nil && p.crt.Spec.LiteralSubject == "" && p.Direct(p.crt.Namespace, p.crt.Spec.IssuerRef) {
		return p.signDirectly(ctx)
	}
	return p.request(ctx, p.signer != nil)
}
