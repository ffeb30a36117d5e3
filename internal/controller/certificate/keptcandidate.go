package certificate

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/tlssecret"
)

// With restarts on, a self-signed candidate's Trust step lasts for whole rollouts. If a crash
// withdrew the candidate, its clients would all roll again for the next. So it is kept in the
// Secret that the request path has for a pending key. That is only a saving: if it fails, the
// renewal goes on.

func (p *pass) keptSecret(ctx context.Context) (name string, secret *corev1.Secret, err error) {
	name = keySecretName(p.crt, revisionOf(p.current, p.crt)+1)
	secret, err = p.Cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: p.crt.Namespace, Name: name})
	return name, secret, err
}

// keep stores a new self-signed candidate that is to replace a certificate.
func (p *pass) keep(ctx context.Context, c *candidate) {
	if !p.KeepCandidates || p.current.Chain == nil {
		return
	}
	name, secret, err := p.keptSecret(ctx)
	if err == nil && (secret == nil || isKeySecretOf(secret, p.crt)) {
		err = p.storeKey(ctx, corev1ac.Secret(name, p.crt.Namespace).
			WithAnnotations(map[string]string{certletv1.AskedAnnotation: specDigest(&p.crt.Spec)}).
			WithData(map[string][]byte{corev1.TLSPrivateKeyKey: c.KeyPEM, corev1.TLSCertKey: c.CertPEM}), secret)
		c.keptIn = name // a write that timed out may have been stored, and the name gets it deleted
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "the next certificate is kept in memory only")
	}
}

// keptCandidate returns the candidate that an earlier process has stored for this spec, or nil.
func (p *pass) keptCandidate(ctx context.Context) (*candidate, error) {
	if !p.KeepCandidates {
		return nil, nil
	}
	name, secret, err := p.keptSecret(ctx)
	if !isKeySecretOf(secret, p.crt) || secret.Annotations[certletv1.AskedAnnotation] != specDigest(&p.crt.Spec) {
		return nil, err
	}
	files := tlssecret.FilesOf(secret)
	files.CAPEM = files.CertPEM
	c, _ := p.newCandidate(files) // another is made in place of one that no longer passes
	if c != nil {
		c.signed, c.keptIn = c.Leaf().NotBefore, name
	}
	return c, nil
}
