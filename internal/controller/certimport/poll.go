package certimport

import (
	"context"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/pki"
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
	p.await(ctx, fetched.certificate, step)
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

// withKey returns the certificate with its key, which it exports only if neither the
// Secret nor an unwritten export holds it.
func (p *pass) withKey(ctx context.Context, source importsource.Source, current certificate) (export, error) {
	m, leaf := p.memory, current.chain.Leaf()
	key, why := keyFor(leaf, tlssecret.FilesOf(p.secret))
	switch {
	case key != nil:
		return export{current, key}, nil
	case m.unwritten != nil && m.unwritten.chain.Leaf().Equal(leaf):
		return export{current, m.unwritten.key}, nil
	}
	if err := m.rejected.pendingFault(leaf, p.cluster.Now()); err != nil {
		return export{}, err
	}

	exported, err := p.exportChecked(ctx, source, current)
	p.audit(ctx, exported.certificate, why, err)
	if err != nil {
		if billed(asProblem(err)) {
			m.rejected.record(leaf, err, p.cluster.Now())
		}
		return export{}, err
	}
	m.unwritten = &exported
	if got := exported.chain.Leaf(); !got.Equal(leaf) {
		// The source exported another certificate than it showed. If a renewal fell between
		// the two calls, the next poll sees the new one. If the source keeps showing the old
		// one, each poll would find the Secret wrong and export again, so those exports back
		// off.
		m.rejected.record(leaf, problem.New(importsource.SourceError,
			"The source shows serial %s for %s, but exported serial %s. If it lasts, check any proxy between certlet and the source.",
			serial(leaf), current.id, serial(got)), p.cluster.Now())
	}
	return exported, nil
}

// exportChecked exports a certificate. Even with an error, its result says which certificate that was.
func (p *pass) exportChecked(ctx context.Context, source importsource.Source, current certificate) (export, error) {
	result := export{certificate: current}
	published, key, err := source.Export(ctx, current.id)
	if err != nil {
		return result, err
	}
	exported, err := check(published, p.cluster.Now())
	if err != nil {
		return result, err
	}
	// A renewal can fall between Current and Export, and then the exported certificate is
	// used. Otherwise the chain from Current is kept: later polls compare the Secret with
	// that chain, and Export's may differ from it.
	if !exported.chain.Leaf().Equal(current.chain.Leaf()) {
		result.certificate = exported
	}
	result.key = key
	_, err = result.files(key)
	return result, err
}

// billed reports whether an export that ended in this Problem was carried out by the
// source, and so may have been charged for.
func billed(fault *problem.Problem) bool {
	switch fault.Reason {
	case importsource.MalformedKey, importsource.MalformedCertificate, importsource.KeyMismatch, importsource.NameMismatch, importsource.Expired:
		return true
	default:
		return false
	}
}

// audit logs the one line that each export call gets, whatever came of it.
func (p *pass) audit(ctx context.Context, c certificate, why cause, err error) {
	result := "OK"
	if err != nil {
		result = asProblem(err).Reason
	}
	leaf := c.chain.Leaf()
	logger := log.FromContext(ctx).WithValues(audit.By(audit.ObjectOf(p.imp)).LogValues()...)
	logger.Info("exported", "serial", pki.Serial(leaf), "names", pki.Names(leaf), "issuer", leaf.Issuer.String(),
		"reason", string(why), "source", c.id, "secret", p.imp.Spec.SecretName, "result", result)
}

// asProblem returns the Problem in a Source's error, which is not nil.
func asProblem(err error) *problem.Problem {
	if fault := problem.From(err); fault != nil {
		return fault
	}
	return problem.New(importsource.SourceError, "%v", err)
}
