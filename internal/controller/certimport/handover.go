package certimport

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
)

// handover is the replacement of what a Secret holds by the source's certificate.
type handover struct {
	current tlssecret.Content
	// overwritten tells that another writer put the current chain in the Secret.
	overwritten bool
	next        certificate
	// keyed tells that the next certificate's key is at hand. It is exported only after
	// Trust, so that neither the wait nor a restart during it costs an export.
	keyed bool
}

// state is the input to rotation.Advance.
func (h handover) state(now time.Time) rotation.State {
	history := h.current.History.Expecting(h.current.Root, h.next.root(), nil, now)
	move := h.current.HandoverTo(h.next.root(), h.next.chain, history.Distrusted, now)
	move.Signed, move.ForgetOld = h.keyed, move.ForgetOld || h.overwritten
	return rotation.State{History: history, Handover: move}
}

// advance asks the Secret's readers what the handover to next needs to know, and takes
// it as far as it can go. It stores nothing.
func (p *pass) advance(ctx context.Context, next certificate, keyed bool) rotation.Result {
	current, own := tlssecret.Read(p.secret), p.memory.root
	now := p.cluster.Now() // a poll can take half a minute
	state := handover{current: current, overwritten: own != nil && !own.Equal(current.Root), next: next, keyed: keyed}.state(now)
	scope := trust.Scope{Origins: []trust.Origin{trust.FromSecret(client.ObjectKey{Namespace: p.imp.Namespace, Name: p.imp.Spec.SecretName})}}
	return p.Surveyor.Advance(ctx, scope, state, now)
}

// noteHandover records where the stored handover to next stands, and asks for the pass that
// takes it further.
func (p *pass) noteHandover(ctx context.Context, next certificate, step rotation.Result) {
	p.memory.awaited, p.waiting = nil, step.Waiting
	if step.InTrust() {
		p.memory.awaited = &next
		p.WakeAt(step.Wake) // under `certlet run --once` too, which must see the wait out
		p.rotationReport(ctx).Waiting(step.Waiting)
		p.Warn(p.imp, step.Waiting.Fault(p.imp.Namespace, p.Now))
	}
}

// checkTrust makes a poll due if the Trust step that the last one left has ended.
func (p *pass) checkTrust(ctx context.Context) {
	if next := p.memory.awaited; next != nil {
		step := p.advance(ctx, *next, false)
		p.noteHandover(ctx, *next, step)
		if !step.InTrust() {
			p.memory.due = p.Now
		}
	}
}

func (p *pass) rotationReport(ctx context.Context) rotation.Report {
	return rotation.Report{Events: p.cluster.Events, Log: log.FromContext(ctx), Object: p.imp}
}
