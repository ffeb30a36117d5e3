package certimport

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// pass is one reconciliation of one import.
type pass struct {
	*kube.Pass[memory]
	*reconciler
	imp    *certletv1.CertificateImport
	memory *memory

	// secret is the import's Secret as last read or written. It is nil if there is none,
	// or if it belongs to another object.
	secret *corev1.Secret
	// waiting is the Trust step that the source's certificate waits for, if any.
	waiting *rotation.Wait
}

// wakeUnlessOnce asks for another pass, except under `certlet run --once`, which a short
// poll timer would keep from ever exiting.
func (p *pass) wakeUnlessOnce(t time.Time) {
	if !p.Once {
		p.WakeAt(t)
	}
}

// run makes the Secret match the source. A Problem that it returns is for the status,
// kube.ErrDeferred means that a poll waits for its turn, and any other error is retried.
func (p *pass) run(ctx context.Context) error {
	if err := p.readSecret(ctx); err != nil {
		p.memory.unwritten = nil
		return err
	}
	m, now := p.memory, p.Now
	if m.changedByOthers(p.imp, p.secret) {
		// An edit of the import may have ended the fight, so each generation has its own count.
		if delay := p.RepairDelay(fmt.Sprintf("%s/%d", p.imp.UID, p.imp.Generation)); delay > 0 {
			return problem.New(SecretContested,
				"%s keeps changing or deleting Secret %q, and a repair can cost an export, so the next one waits until %s. Stop that writer, or choose another spec.secretName.",
				lastWriter(p.secret), p.imp.Spec.SecretName, now.Add(delay).UTC().Format(time.RFC3339))
		}
		m.due, m.behind = now, true
	}
	m.saw(p.secret)
	// The owner reference is updated before the poll, so that a change of
	// certlet.dev/delete-secret takes effect even while the source is down.
	if tlssecret.Imported(p.secret) {
		if err := p.write(ctx, tlssecret.WithImportOwner(p.secret, p.imp)); err != nil {
			return err
		}
	}
	credentials, err := p.credentials(ctx)
	if err != nil {
		return err
	}
	p.schedulePoll(credentials)
	p.checkTrust(ctx)
	// Most passes are caused by certlet's own writes, or by changes that do not matter.
	// They make no call to the source.
	if !now.Before(m.due) {
		if !p.takeTurn(credentials) {
			return kube.ErrDeferred
		}
		end, err := p.poll(ctx, credentials)
		if err != nil && problem.From(err) == nil {
			return err
		}
		m.finishPoll(err, refreshInterval(p.imp), end, p.cluster.Now())
	}
	p.wakeUnlessOnce(m.due)
	return m.outcome
}

// readSecret reads the import's Secret, and returns a Problem unless the import may
// write it.
func (p *pass) readSecret(ctx context.Context) error {
	key := client.ObjectKey{Namespace: p.imp.Namespace, Name: p.imp.Spec.SecretName}
	secret, err := p.cluster.Secrets.Get(ctx, key)
	if err == nil && (digestOf(secret) != p.memory.secret || secret != nil && kube.Older(secret.ResourceVersion, p.memory.secretVersion)) {
		// The difference may be only a stale cache. Confirm it with the API server, since a
		// repair can cost an export.
		secret, err = p.cluster.Secrets.Fetch(ctx, key)
	}
	if err != nil {
		return err
	}
	writer := tlssecret.Writer{
		Kind: tlssecret.ByImport, Name: p.imp.Name, Adopts: p.imp.Annotations[certletv1.AdoptAnnotation] == "true", Wrote: p.memory.secretUID,
	}
	if err := p.Secrets.MayWrite(ctx, writer, key, secret); err != nil {
		return err
	}
	p.secret = secret
	return nil
}

// ownSecret is the Secret that the status describes: nil for one that is still to be adopted.
func (p *pass) ownSecret() *corev1.Secret {
	if tlssecret.Imported(p.secret) {
		return p.secret
	}
	return nil
}

// credentials returns the import's credentials Secret, or nil if it may use the controller's identity.
func (p *pass) credentials(ctx context.Context) (*corev1.Secret, error) {
	name := p.imp.Spec.CredentialsSecretName()
	if name == "" {
		if slices.Contains(p.AmbientNamespaces, p.imp.Namespace) {
			return nil, nil
		}
		return nil, problem.New(importsource.CredentialsRequired,
			"The controller's own identity does not serve namespace %q. Set credentialsSecretRef, or have an administrator add the namespace to --ambient-credentials-namespaces.", p.imp.Namespace)
	}
	secret, err := p.cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: p.imp.Namespace, Name: name})
	if err == nil && secret == nil {
		return nil, problem.New(importsource.InvalidCredentials, "Secret %q does not exist in namespace %q. Create it, or correct credentialsSecretRef.", name, p.imp.Namespace)
	}
	return secret, err
}

// write makes the Secret equal to desired, in one request or none.
func (p *pass) write(ctx context.Context, desired *corev1.Secret) error {
	switch err := p.Secrets.WriteImported(ctx, p.imp, desired, p.secret); {
	case err == nil:
		p.secret, p.memory.secretUID = desired, desired.UID
		p.memory.saw(desired)
		return nil
	case kube.IsRace(err), ctx.Err() != nil:
		return err
	default:
		p.wakeUnlessOnce(p.cluster.Now().Add(minRetryInterval))
		return p.StableMessage(problem.New(tlssecret.ReasonNotWritable,
			"Secret %q was not written: %s. Remove the cause, and certlet will try again.", desired.Name, withoutKey(err, desired)))
	}
}

// withoutKey returns the text of the API server's error, or only its reason if the text
// holds the private key, as when an admission policy quotes the Secret.
func withoutKey(err error, secret *corev1.Secret) string {
	text, key := err.Error(), tlssecret.FilesOf(secret).KeyPEM
	if len(key) > 0 && strings.Contains(text, base64.StdEncoding.EncodeToString(key)) || strings.Contains(text, "PRIVATE KEY") {
		return fmt.Sprintf("%s (the answer quotes the key, and is withheld)", apierrors.ReasonForError(err))
	}
	return text
}
