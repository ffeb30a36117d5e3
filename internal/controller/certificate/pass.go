package certificate

import (
	"cmp"
	"context"
	"crypto"
	"fmt"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/controller/issuer"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/validate"
)

// pass is one look at one Certificate: read, decide, write the Secret.
type pass struct {
	*kube.Pass[memory]
	*reconciler
	crt    *cmapi.Certificate
	memory *memory

	// secret is nil if there is none. held follows the pass's own write.
	secret  *corev1.Secret
	current content
	outcome
}

// run fills in the outcome. An error that it returns is worth a retry.
func (p *pass) run(ctx context.Context) error {
	signer, s, err := p.read(ctx)
	if p.configErr = problem.From(err); p.configErr != nil {
		return p.whileBlocked(ctx)
	} else if err != nil {
		return err
	}

	plan, attempt, err := p.plan(ctx, signer, s)
	p.trigger, p.waiting = plan.trigger, plan.waiting
	p.failure, p.counted, p.keySecret = attempt.failure, attempt.counted, attempt.keySecret
	p.wake = schedule.Earliest(p.wake, plan.wake, attempt.retry)
	if s.ca != nil {
		p.wake = schedule.Earliest(p.wake, s.ca.Chain.End())
	}
	if err == nil {
		err = p.carryOut(ctx, plan, attempt)
	}
	if p.transientErr = problem.From(err); p.transientErr != nil || err == nil {
		return nil
	}
	p.transientErr = p.StableMessage(problem.New("WriteFailed", "%v. certlet keeps trying", err))
	return err
}

// read returns a Problem for what only the user can put right.
func (p *pass) read(ctx context.Context) (*issuer.Signer, inputs, error) {
	if err := validate.Certificate(&p.crt.Spec); err != nil {
		return nil, inputs{}, problem.New("InvalidSpec", "The spec is invalid: %v", err)
	}
	key := client.ObjectKey{Namespace: p.crt.Namespace, Name: p.crt.Spec.SecretName}
	var err error
	if p.secret, err = p.Cluster.Secrets.Get(ctx, key); err != nil {
		return nil, inputs{}, err
	}
	if err := p.Cluster.CheckOwner(ctx, p.crt, key.Name, p.secret); err != nil {
		return nil, inputs{}, err
	}
	p.current = readSecret(p.secret)
	p.outcome.current = &p.current

	signer, err := p.Resolver.Resolve(ctx, key.Namespace, p.crt.Spec.IssuerRef, p.Now)
	if err != nil {
		return nil, inputs{}, err
	}
	lineage, err := p.Resolver.Lineage(ctx, signer, p.Now)
	if err != nil {
		return nil, inputs{}, err
	}
	s := inputs{crt: p.crt, current: p.current, timing: p.Surveyor.Timing()}
	// A certificate that is its own CA would follow itself for ever.
	if signer != nil && !slices.Contains(lineage, key) {
		s.ca = signer.IssuingCA
	}
	s.survey = p.Surveyor.OfCertificate(kube.Untracked(ctx), p.crt, lineage, s.ca != nil)
	return signer, s, nil
}

// whileBlocked leaves an existing certificate alone.
func (p *pass) whileBlocked(ctx context.Context) error {
	p.wake = p.Now.Add(issuer.ProblemRecheck)
	if p.outcome.current == nil || !wantsTemporary(p.crt, p.current) {
		return nil
	}
	key, err := p.nextKey()
	if key != nil {
		err = p.writeTemporary(ctx, key)
	}
	if problem.From(err) != nil {
		return nil // the status shows the first problem
	}
	return err
}

// plan decides, and decides again if it can get the candidate that it needs.
func (p *pass) plan(ctx context.Context, signer *issuer.Signer, s inputs) (plan, attempt, error) {
	first := decide(s, p.Now)
	if !first.wantsCandidate {
		if first.trigger == nil {
			p.memory.dropIssuance()
			return first, attempt{}, nil
		}
		return first, attempt{keySecret: ptr.Deref(p.crt.Status.NextPrivateKeySecretName, "")}, nil
	}
	if first.trigger.Reason == reasonCAChanged {
		if turn := p.turn(); turn.After(p.Now) {
			first.wake, first.waiting = turn, &rotation.Wait{Step: rotation.Switch, Root: p.current.chain.Root()}
			return first, attempt{}, nil
		}
	}

	var a attempt
	var err error
	if signer != nil && p.crt.Spec.LiteralSubject == "" && p.Direct(p.crt.Namespace, p.crt.Spec.IssuerRef) {
		a, err = p.signDirectly(signer)
	} else {
		a, err = p.request(ctx, signer != nil)
	}
	if err != nil || a.candidate == nil {
		return first, a, err
	}
	s.candidate = a.candidate
	return decide(s, p.Now), a, nil
}

// turn is when this Certificate may follow its CA.
func (p *pass) turn() time.Time {
	if p.memory.turn.IsZero() {
		p.memory.turn = p.pacer.Turn(p.current.chain.End(), p.Now)
	}
	return p.memory.turn
}

func (p *pass) carryOut(ctx context.Context, plan plan, a attempt) error {
	if plan.content != nil {
		wrote, err := p.write(ctx, *plan.content)
		if err != nil {
			return err
		}
		if wrote {
			p.report(ctx, plan)
		}
	} else if a.key != nil && wantsTemporary(p.crt, p.current) {
		if err := p.writeTemporary(ctx, a.key); err != nil {
			return err
		}
	}
	if plan.issued {
		p.trigger, p.keySecret = nil, ""
		p.memory.dropIssuance()
	}
	if err := p.deleteKeySecrets(ctx, p.keySecret, a.keySecret, ptr.Deref(p.crt.Status.NextPrivateKeySecretName, "")); err != nil {
		return fmt.Errorf("cannot delete a pending key's Secret: %w", err)
	}
	if p.trigger == nil {
		return p.pruneRequests(ctx)
	}
	return nil
}

func (p *pass) writeTemporary(ctx context.Context, key crypto.Signer) error {
	c, err := temporaryContent(p.crt, p.current, key)
	if err != nil {
		return problem.New(reasonFailed, "A temporary certificate cannot be made: %v", err)
	}
	if _, err = p.write(ctx, c); err == nil {
		p.Cluster.Events.Normal(p.crt, "Issuing", "Issued temporary certificate")
	}
	return err
}

// write makes the Secret hold c, in one apply or in none.
func (p *pass) write(ctx context.Context, c content) (wrote bool, err error) {
	l := layoutOf(p.crt, c, p.OwnerReferences)
	if l.appliedTo(p.secret, p.crt) {
		p.current, p.memory.secretVersion = c, p.secret.ResourceVersion
		return false, nil
	}
	if l.owned {
		if err := p.Cluster.Secrets.ConfirmOwner(ctx, p.secret, p.crt); err != nil {
			return false, err
		}
	}
	sum := l.sum()
	if err := p.encodeKeystores(ctx, l, c); err != nil {
		return false, err
	}
	// What admission changes on its way in leaves no version of its own.
	last := p.memory.secretVersion
	if sum == p.memory.applied || last != "" && (p.secret == nil || p.secret.ResourceVersion != last) {
		if err := p.slowFight(ctx); err != nil {
			return false, err
		}
	}
	version, err := p.Cluster.Secrets.Apply(ctx, secretManager, l.configuration(p.crt, p.secret), p.secret)
	if err != nil {
		return false, fmt.Errorf("cannot write Secret %q: %w", p.crt.Spec.SecretName, err)
	}
	p.current, p.memory.secretVersion, p.memory.applied = c, version, sum
	return true, nil
}

// slowFight counts a repair of what something else has changed or deleted. If
// the repair has to wait, the pass ends without a word in the status, which
// would be one more write in each round of the fight.
func (p *pass) slowFight(ctx context.Context) error {
	name := p.crt.Spec.SecretName
	contested := func() *problem.Problem {
		writer := ""
		if live, err := p.Cluster.Secrets.Fetch(ctx, client.ObjectKey{Namespace: p.crt.Namespace, Name: name}); err == nil && live != nil {
			writer = kube.LastWriter(live, secretManager)
		}
		return problem.New("Contested",
			"Another writer (%s) keeps changing or deleting Secret %q or its request, so certlet repairs it only every %s; take it out of that tool's hands",
			cmp.Or(writer, "unknown"), name, kube.RepairInterval)
	}
	if !p.MayRepair(string(p.crt.UID), p.crt, contested) {
		return kube.ErrDeferred
	}
	return nil
}

// report logs and announces what a write did.
func (p *pass) report(ctx context.Context, plan plan) {
	logger := log.FromContext(ctx).WithValues("issuer", issuerref.String(p.crt.Spec.IssuerRef))
	steps := rotation.Report{Events: p.Cluster.Events, Log: logger, Object: p.crt}
	if plan.published != nil {
		steps.Published(plan.published, cmp.Or(plan.trigger, &problem.Problem{Reason: reasonCAChanged}).Reason)
	}
	for _, wait := range plan.ended {
		steps.Ended(wait)
	}
	steps.Dropped(plan.dropped)
	if !plan.issued {
		return
	}
	leaf := p.current.chain.Leaf()
	logger.Info("issued", "serial", pki.Serial(leaf), "names", pki.Names(leaf), "reason", plan.trigger.Reason, "notAfter", leaf.NotAfter)
	// Ready says all there is to say of a first issuance.
	if p.current.record.Revision > 1 {
		p.Cluster.Events.Normal(p.crt, "Issuing", fmt.Sprintf("The certificate has been successfully issued (%s)", plan.trigger.Reason))
	}
}
