package certimport

import (
	"context"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// sourceTimeout bounds all the calls of one poll, and leaves the pass time to write.
const sourceTimeout = 30 * time.Second

// poll makes the Secret equal to the source or, if the source's root is new to the
// Secret's targets, publishes that root. It returns when the source's chain ends.
func (p *pass) poll(ctx context.Context, credentials *corev1.Secret) (time.Time, error) {
	fetched, step, err := p.fetch(ctx, credentials)
	switch {
	case ctx.Err() != nil:
		return time.Time{}, ctx.Err() // certlet is stopping, which says nothing about the source
	case err != nil:
		return time.Time{}, asProblem(err)
	case step.Switched:
		err = p.writeCertificate(ctx, fetched, step.History)
	default:
		err = p.write(ctx, tlssecret.WithImportHistory(p.secret, step.History))
	}
	if err != nil {
		return time.Time{}, err
	}
	p.rotationReport(ctx).Steps(step, string(certificateChanged))
	p.memory.reporter.Stored(step, p.cluster.Now())
	p.noteHandover(ctx, fetched.certificate, step)
	return fetched.chain.End(), nil
}

func (p *pass) writeCertificate(ctx context.Context, fetched export, history rotation.RootHistory) error {
	wanted, err := fetched.files(fetched.key)
	if err != nil {
		return err
	}
	changed := !reflect.DeepEqual(tlssecret.FilesOf(p.secret), wanted)
	if err := p.write(ctx, tlssecret.WithImportHistory(tlssecret.WithImport(p.secret, p.imp, fetched.id, wanted), history)); err != nil {
		return err
	}
	p.memory.unwritten, p.memory.root = nil, fetched.root()
	if changed {
		p.memory.wrote = p.cluster.Now()
		p.cluster.Events.Normal(p.imp, Synced, fmt.Sprintf("Wrote %s, serial %s, to Secret %q.", fetched.id, serial(fetched.chain.Leaf()), p.secret.Name))
	}
	return nil
}

// fetch returns the source's certificate, and how far the handover to it gets: to Trust
// or to the Switch. The key is sure to be set only for the Switch.
func (p *pass) fetch(ctx context.Context, credentials *corev1.Secret) (export, rotation.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	source, err := p.Store.Open(ctx, p.imp, credentials)
	if err != nil {
		return export{}, rotation.Result{}, err
	}
	current, err := p.current(ctx, source)
	if err != nil {
		return export{}, rotation.Result{}, err
	}
	p.memory.behind = true // until the poll has ended well
	if step := p.advance(ctx, current, false); step.InTrust() {
		return export{certificate: current}, step, nil
	}
	keyed, err := p.withKey(ctx, source, current)
	if err != nil {
		return export{}, rotation.Result{}, err
	}
	return keyed, p.advance(ctx, keyed.certificate, true), nil // a renewal since current may be under yet another root
}

// current returns the source's certificate, unless the Secret could never hold it.
func (p *pass) current(ctx context.Context, source importsource.Source) (certificate, error) {
	published, err := source.Current(ctx)
	if err != nil {
		return certificate{}, err
	}
	current, err := check(published, p.cluster.Now())
	if err != nil {
		return certificate{}, err
	}
	if p.secret != nil && ptr.Deref(p.secret.Immutable, false) {
		if key, _ := keyFor(current.chain.Leaf(), tlssecret.FilesOf(p.secret)); key == nil {
			return certificate{}, problem.New(tlssecret.ReasonNotWritable, "Secret %q is immutable and lacks the current certificate. Delete it, and certlet will create it again.", p.secret.Name)
		}
	}
	return current, nil
}

// asProblem returns the Problem in a Source's error, which is not nil.
func asProblem(err error) *problem.Problem {
	if fault := problem.From(err); fault != nil {
		return fault
	}
	return problem.New(importsource.SourceError, "%v", err)
}
