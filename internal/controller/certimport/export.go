package certimport

import (
	"context"
	"crypto"
	"crypto/x509"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/tlssecret"
)

// export is a checked export. It is kept until it is in the Secret, so that a failed write does not cost another.
type export struct {
	certificate
	key crypto.Signer
}

// exportReason is why a key is exported, as the log line gives it.
type exportReason string

const (
	secretMissing      exportReason = "SecretMissing"
	secretDamaged      exportReason = "SecretDamaged"
	certificateChanged exportReason = "CertificateChanged"
)

// keyFor returns the key of leaf if the files hold it, and otherwise why it has to be exported.
func keyFor(leaf *x509.Certificate, f tlssecret.Files) (crypto.Signer, exportReason) {
	if len(f.CertPEM) == 0 && len(f.KeyPEM) == 0 {
		return nil, secretMissing
	}
	switch stored := tlssecret.Parse(f); {
	case stored.Err == nil && !stored.Leaf().Equal(leaf):
		// A new certificate is exported even if its key is unchanged: ACM goes on renewing
		// only a certificate that is exported after each renewal.
		return nil, certificateChanged
	case stored.Key != nil && pki.KeyMatches(stored.Key, leaf.PublicKey):
		return stored.Key, ""
	default:
		return nil, secretDamaged
	}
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
	p.logExport(ctx, exported.certificate, why, err)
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

// logExport writes the one line that each export call gets, whatever came of it.
func (p *pass) logExport(ctx context.Context, c certificate, why exportReason, err error) {
	result := "OK"
	if err != nil {
		result = asProblem(err).Reason
	}
	leaf := c.chain.Leaf()
	logger := log.FromContext(ctx).WithValues(audit.By(audit.ObjectOf(p.imp)).LogValues()...)
	logger.Info("exported", "serial", pki.Serial(leaf), "names", pki.Names(leaf), "issuer", leaf.Issuer.String(),
		"reason", string(why), "source", c.id, "secret", p.imp.Spec.SecretName, "result", result)
}

// A certificate whose export was unusable is exported again with this backoff, since each
// export may be billed. A different certificate from the source is exported at once.
const (
	firstReexport = 15 * time.Second
	lastReexport  = 6 * time.Hour
)

// rejectedExport records a certificate whose export was unusable, and when it may be
// exported again.
type rejectedExport struct {
	leaf  *x509.Certificate
	fault error
	count int
	until time.Time
}

// record notes that exporting leaf ended in fault.
func (r *rejectedExport) record(leaf *x509.Certificate, fault error, now time.Time) {
	if !leaf.Equal(r.leaf) {
		r.count = 0
	}
	r.leaf, r.fault = leaf, fault
	r.count++
	r.until = now.Add(schedule.Backoff{Min: firstReexport, Max: lastReexport}.After(r.count))
}

// pendingFault returns the fault of leaf's last export while its backoff lasts, and
// otherwise nil.
func (r *rejectedExport) pendingFault(leaf *x509.Certificate, now time.Time) error {
	if leaf.Equal(r.leaf) && now.Before(r.until) {
		return r.fault
	}
	return nil
}
