package certificate

import (
	"context"
	"errors"
	"slices"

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
	// signer is nil for a third party's issuer.
	signer *signer.Signer
	scope  trust.Scope
}

// run is a pass up to its status write. An error that it returns is worth a
// retry, and the outcome is nil if nothing is known that the status could show.
func (p *pass) run(ctx context.Context) (*outcome, error) {
	if err := p.readSecret(ctx); err != nil {
		return p.blocked(err, nil)
	}
	in, err := p.readIssuer(ctx)
	if err != nil {
		return p.blockedByIssuer(ctx, err)
	}

	progress := p.observe(ctx, in, nil)
	var a attempt
	switch {
	case mayIssue(in, progress):
		if a, err = p.obtain(ctx, in); a.candidate != nil {
			progress = p.observe(ctx, in, a.candidate) // the candidate may be under a root that readers lack
		}
	case in.trigger != nil:
		a.keySecret = pendingKeySecret(p.crt)
	default:
		p.memory.dropIssuance()
	}
	plan := decide(in, a, progress)
	p.WakeAt(plan.wake)

	o := &outcome{phase: plan.phase, current: &p.current, trigger: in.trigger, attempt: a, waiting: plan.step.Waiting}
	if err == nil {
		err = p.carryOut(ctx, plan, o)
	}
	if o.transientErr = problem.From(err); o.transientErr != nil || err == nil {
		return o, nil
	}
	if kube.IsRace(err) || errors.Is(err, kube.ErrDeferred) {
		return nil, err
	}
	o.transientErr = p.StableMessage(problem.New("WriteFailed", "%v. certlet keeps trying", err))
	return o, err
}

// readSecret returns a Problem for an invalid spec, or a Secret that is not the Certificate's to write.
func (p *pass) readSecret(ctx context.Context) (err error) {
	if err := validate.Certificate(&p.crt.Spec); err != nil {
		return problem.New("InvalidSpec", "The spec is invalid: %v", err)
	}
	if p.secret, err = p.Cluster.Secrets.Get(ctx, p.secretKey()); err != nil {
		return err
	}
	p.current = tlssecret.Read(p.secret)
	return p.Secrets.MayWrite(ctx, tlssecret.Writer{Kind: tlssecret.ByCertificate, Name: p.crt.Name}, p.secretKey(), p.secret)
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
	p.scope = trust.OfCertificate(p.crt, lineage, ca != nil)
	return newInputs(p.crt, p.current, ca, p.Now), nil
}

// blocked ends a pass that could not read or use its spec, Secret or issuer. A Problem
// becomes the outcome, and any other error is retried. current is nil unless the Secret
// is known to be this Certificate's.
func (p *pass) blocked(err error, current *tlssecret.Content) (*outcome, error) {
	configErr := problem.From(err)
	if configErr == nil {
		return nil, err
	}
	p.WakeAt(p.Now.Add(signer.Recheck))
	return &outcome{phase: phaseBlocked, configErr: configErr, current: current}, nil
}

// blockedByIssuer is blocked for an issuer that cannot sign. It still writes a temporary
// certificate if the Certificate asks for one, so that its server can start.
func (p *pass) blockedByIssuer(ctx context.Context, err error) (*outcome, error) {
	o, err := p.blocked(err, &p.current)
	if err != nil || !wantsTemporary(p.crt, p.current) {
		return o, err
	}
	key, err := p.nextKey()
	if key != nil {
		err = p.writeTemporary(ctx, key)
	}
	switch {
	case problem.From(err) != nil:
		return o, nil // the status has room only for the issuer's problem
	case kube.IsRace(err) || errors.Is(err, kube.ErrDeferred):
		return nil, err
	default:
		return o, err
	}
}

// observe asks the Secret's readers what its rotation needs to know, and advances it.
func (p *pass) observe(ctx context.Context, in inputs, c *candidate) progress {
	successor := in.successor(c)
	state := in.rotationTo(successor)
	return progress{rotation.Advance(state, p.Surveyor.Observe(ctx, p.scope, state.Questions()), p.Now), successor}
}

// obtain tries to get a candidate, on the direct or the request path, without waiting
// for a turn, a key or an answer.
func (p *pass) obtain(ctx context.Context, in inputs) (attempt, error) {
	if in.trigger.kind == caChanged {
		if p.memory.turn.IsZero() {
			p.memory.turn = p.pacer.Turn(p.current.Chain.End(), p.Now)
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
