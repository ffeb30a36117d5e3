package certimport

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
)

// advance asks the Secret's readers what the handover to next needs to know, and takes
// it as far as it can go. It stores nothing.
func (p *pass) advance(ctx context.Context, next certificate, keyed bool) rotation.Result {
	current, own := tlssecret.Read(p.secret), p.memory.root
	now := p.cluster.Now() // a poll can take half a minute
	state := handover{current: current, overwritten: own != nil && !own.Equal(current.Root), next: next, keyed: keyed}.state(now)
	scope := trust.Scope{Origins: []trust.Origin{trust.FromSecret(client.ObjectKey{Namespace: p.imp.Namespace, Name: p.imp.Spec.SecretName})}}
	return rotation.Advance(state, p.Surveyor.Observe(ctx, scope, state.Questions()), now)
}

// await records where the stored handover to next stands, and asks for the pass that
// takes it further.
func (p *pass) await(ctx context.Context, next certificate, step rotation.Result) {
	p.memory.awaited, p.waiting = nil, step.Waiting
	if step.InTrust() {
		p.memory.awaited = &next
		p.WakeAt(step.Wake) // under `certlet run --once` too, which must see the wait out
		p.rotationReport(ctx).Waiting(step.Waiting)
		p.Warn(p.imp, step.Waiting.Fault(p.Now))
	}
}

// checkTrust makes a poll due if the Trust step that the last one left has ended.
func (p *pass) checkTrust(ctx context.Context) {
	if next := p.memory.awaited; next != nil {
		step := p.advance(ctx, *next, false)
		p.await(ctx, *next, step)
		if !step.InTrust() {
			p.memory.due = p.Now
		}
	}
}

func (p *pass) rotationReport(ctx context.Context) rotation.Report {
	return rotation.Report{Events: p.cluster.Events, Log: log.FromContext(ctx), Object: p.imp}
}
