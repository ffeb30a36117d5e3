package podrecord

import (
	"context"
	"crypto/x509"
	"sync"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/trust"
)

// Ledger holds every signer's record. It is the trust.Reader through which a distrust waits for pods.
type Ledger struct {
	options Options

	mu sync.Mutex
	// accounts are by the name of their Secret.
	accounts map[string]*account
	// loaded tells that they have all that was stored when this process started.
	loaded bool
	// enqueue is nil until the controller has started.
	enqueue func(...kube.Key)
}

// account is a record as it is in memory, which is ahead of its Secret.
type account struct {
	record
	// version is that of the Secret when it was last merged or written. What has left the
	// record since then must not come back from there.
	version string
	// waitedFor tells that a distrust has waited for its pods since they were last looked up.
	waitedFor bool
}

// with calls use under the lock, with the account of that Secret.
func (l *Ledger) with(secret string, use func(*account)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts[secret] == nil {
		l.accounts[secret] = new(account)
	}
	use(l.accounts[secret])
}

func (l *Ledger) keyOf(secret string) kube.Key {
	return kube.NewKey(l.options.Authorities.Namespace, secret)
}

// note takes its facts from the request and not from the signing controller. The requests outlast a
// restart of certlet, so the ones that were issued since the last write are seen again.
func (l *Ledger) note(request *certificatesv1.PodCertificateRequest, q kube.Queue) {
	if at, c, issued := certificateIn(request); issued && !q.Superseded() {
		secret := podcert.RecordName(request.Spec.SignerName)
		l.with(secret, func(a *account) {
			a.Signer = request.Spec.SignerName
			a.add(at, c)
		})
		q.Add(l.keyOf(secret))
	}
}

// load merges a Secret into its account, and returns it, or nil if there is none.
func (l *Ledger) load(ctx context.Context, name string) (*corev1.Secret, error) {
	secret, err := l.options.Cluster.Secrets.Get(kube.Untracked(ctx), l.keyOf(name).ObjectKey)
	if secret != nil {
		l.with(name, func(a *account) {
			if a.version != secret.ResourceVersion {
				a.merge(decode(secret.Data[dataKey]))
				a.version = secret.ResourceVersion
			}
		})
	}
	return secret, err
}

// loadAll keeps a rotation that asks just after a start from finding the Ledger empty.
func (l *Ledger) loadAll(ctx context.Context) error {
	l.mu.Lock()
	loaded := l.loaded
	l.mu.Unlock()
	if loaded {
		return nil
	}
	var secrets metav1.PartialObjectMetadataList
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := l.options.Cluster.List(ctx, &secrets, client.InNamespace(l.options.Authorities.Namespace)); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		if podcert.IsRecordName(secret.Name) {
			if _, err := l.load(ctx, secret.Name); err != nil {
				return err
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loaded = true
	return nil
}

// Using names the pods that have a certificate under root, if their issuer is distrusting it.
// Any other root stays until it expires, which no pod certificate outlasts, so no step waits for them.
func (l *Ledger) Using(ctx context.Context, root *x509.Certificate) trust.Lag {
	unknown := trust.Lag{Concerned: true, Stragglers: []string{"the pods with pod certificates, whose record cannot be read"}}
	if l.loadAll(ctx) != nil {
		return unknown
	}
	var lag trust.Lag
	// A tenant can give its own CA any key identifier, so more than one account may seem to have the root.
	for signerName, pods := range l.under(root) {
		if distrusting, err := l.distrusting(ctx, signerName, root); err != nil {
			return unknown
		} else if distrusting {
			lag.Concerned, lag.Stragglers = true, append(lag.Stragglers, pods...)
			l.lookForGonePods(podcert.RecordName(signerName))
		}
	}
	return lag
}

// HasPods reports whether a signer has pod certificates that have yet to end, or may have.
func (l *Ledger) HasPods(ctx context.Context, signerName string) bool {
	if l.loadAll(ctx) != nil {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[podcert.RecordName(signerName)]
	return a != nil && a.end().After(l.options.Cluster.Now())
}

// under lists the pods under root, by signer.
func (l *Ledger) under(root *x509.Certificate) map[string][]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := map[string][]string{}
	for _, a := range l.accounts {
		if pods := a.under(idOf(root.SubjectKeyId), l.options.Cluster.Now()); len(pods) > 0 {
			found[a.Signer] = pods
		}
	}
	return found
}

func (l *Ledger) lookForGonePods(secret string) {
	l.with(secret, func(a *account) {
		if l.options.MayListPods && l.enqueue != nil {
			a.waitedFor = true
			l.enqueue(l.keyOf(secret))
		}
	})
}

func (l *Ledger) distrusting(ctx context.Context, signerName string, root *x509.Certificate) (bool, error) {
	key, _ := podcert.IssuerOf(signerName)
	issuer, state, err := l.options.Authorities.Open(ctx, key.Namespace, issuerref.ToCertlet(key))
	if err != nil {
		if problem.From(err) != nil {
			err = nil // an issuer that is gone distrusts nothing
		}
		return false, err
	}
	return state.WithRequests(issuer, l.options.Cluster.Now()).History().Requested.Has(root), nil
}

// Lacking names nothing: a pod has a root once the bundle that it mounts has.
func (*Ledger) Lacking(context.Context, trust.Scope, *x509.Certificate) trust.Lag { return trust.Lag{} }

// Holding lists nothing, for the same reason.
func (*Ledger) Holding(context.Context, trust.Scope) pki.Certificates { return nil }
