package certificate

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// carryOut writes the Secret as planned, and deletes the keys and requests that are no
// longer needed. It updates o to what was actually written.
func (p *pass) carryOut(ctx context.Context, plan plan, o *outcome) error {
	if err := p.writePlan(ctx, plan, o); err != nil {
		if o.phase == phaseSwitching {
			o.phase = phaseIssuing
		}
		if plan.step.Published != nil {
			o.waiting = nil // Trust has not begun
		}
		return err
	}
	keySecret := o.keySecret
	if plan.issues {
		o.trigger, o.keySecret = nil, ""
		p.memory.dropIssuance()
	}
	if err := p.deleteKeySecrets(ctx, o.keySecret, keySecret, pendingKeySecret(p.crt)); err != nil {
		return fmt.Errorf("cannot delete a pending key's Secret: %w", err)
	}
	if o.trigger == nil {
		return p.pruneRequests(ctx)
	}
	return nil
}

func (p *pass) writePlan(ctx context.Context, plan plan, o *outcome) error {
	if plan.content == nil {
		if o.key != nil && wantsTemporary(p.crt, p.current) {
			return p.writeTemporary(ctx, o.key)
		}
		return nil
	}
	var cause audit.Cause
	if plan.issues {
		cause = p.Tracer.Certificate(ctx, p.crt) // now, so that nothing comes between the write and its log line
	}
	wrote, err := p.write(ctx, *plan.content)
	if wrote {
		p.reportWrite(ctx, plan, o.trigger, cause)
	} else if plan.issues && err != nil && !endsPass(err) && problem.From(err) == nil {
		// A write that timed out may have been stored, and the next pass would find nothing to issue.
		p.logCertificate(ctx, "signed", plan.content.Leaf(), "WriteFailed", cause)
	}
	return err
}

// write makes the Secret hold c, in one apply or in none.
func (p *pass) write(ctx context.Context, c tlssecret.Content) (wrote bool, err error) {
	layout := tlssecret.LayoutOf(p.crt, c, p.OwnerReferences).Over(p.secret)
	encoded, err := p.Secrets.Encode(ctx, layout, p.secret, p.memory.keystores, p.Now)
	if err != nil {
		return false, err
	}
	p.Warn(p.crt, encoded.Faults...)
	if encoded.AppliedTo(p.secret) {
		p.current, p.memory.secretVersion, p.memory.keystores = c, p.secret.ResourceVersion, encoded.Keystores
		return false, nil
	}
	// A mutating webhook can alter our write without a second resourceVersion, so
	// writing the same content twice also counts as a fight.
	sum, last := layout.Sum(), p.memory.secretVersion
	undone := sum == p.memory.applied || last != "" && (p.secret == nil || p.secret.ResourceVersion != last)
	// To follow a new password is no repair, even if it is kept in this very Secret.
	if undone && encoded.Keystores.Settings == p.memory.keystores.Settings {
		if err := p.limitRepair(ctx); err != nil {
			return false, err
		}
	}
	version, err := p.Secrets.WriteIssued(ctx, encoded, p.secret)
	if err != nil {
		return false, fmt.Errorf("cannot write Secret %q: %w", p.crt.Spec.SecretName, err)
	}
	p.current, p.memory.secretVersion, p.memory.applied, p.wrote = c, version, sum, true
	p.memory.keystores = encoded.Keystores
	return true, nil
}

// limitRepair counts a repair of a Secret or CertificateRequest that another writer has
// changed or deleted. If the repair has to wait, it returns ErrDeferred, which ends the
// pass with no status write: that would be one more write in each round of the fight.
func (p *pass) limitRepair(ctx context.Context) error {
	contested := func() *problem.Problem {
		writer := ""
		if live, err := p.Cluster.Secrets.Fetch(ctx, p.secretKey()); err == nil && live != nil {
			writer = kube.LastWriter(live, tlssecret.IssuingManager)
		}
		return problem.New("Contested",
			"Another writer (%s) keeps changing or deleting Secret %q or its request, so certlet repairs it only every %s; take it out of that tool's hands",
			cmp.Or(writer, "unknown"), p.crt.Spec.SecretName, kube.RepairInterval)
	}
	if !p.MayRepair(string(p.crt.UID), p.crt, contested) {
		return kube.ErrDeferred
	}
	return nil
}

func (p *pass) rotationReport(ctx context.Context) rotation.Report {
	return rotation.Report{Events: p.Cluster.Events, Log: log.FromContext(ctx).WithValues("issuer", issuerref.String(p.crt.Spec.IssuerRef)), Object: p.crt}
}

// reportWrite logs the rotation steps and the issuance that a write stored, and records
// their Events.
func (p *pass) reportWrite(ctx context.Context, plan plan, trigger *trigger, cause audit.Cause) {
	reason := reasonCAChanged // with no trigger, only a change of the CA starts a handover
	if trigger != nil {
		reason = trigger.Reason
	}
	p.rotationReport(ctx).Steps(plan.step, reason)
	p.memory.reporter.Stored(plan.step, p.Now)
	if !plan.issues {
		return
	}
	p.logCertificate(ctx, "issued", p.current.Leaf(), reason, cause)
	// A first issuance gets no Event: Ready says as much, and it saves a write.
	if p.current.Issuance.Revision > 1 {
		p.Cluster.Events.Normal(p.crt, "Issuing", fmt.Sprintf("The certificate has been successfully issued (%s)", reason))
	}
}

func (p *pass) logCertificate(ctx context.Context, message string, leaf *x509.Certificate, reason string, cause audit.Cause) {
	p.rotationReport(ctx).Log.WithValues(cause.LogValues()...).
		Info(message, "serial", pki.Serial(leaf), "names", pki.Names(leaf), "reason", reason, "notAfter", leaf.NotAfter)
}
