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

// Records holds every signer's record. It is the trust.Reader through which a distrust waits for pods.
type Records struct {
	options Options

	mu sync.Mutex
	// bySecret are by the name of their Secret.
	bySecret map[string]*liveRecord
	// loaded tells that they have all that was stored when this process started.
	loaded bool
	// enqueue is nil until the controller has started.
	enqueue func(...kube.Key)
}

// liveRecord is a record as it is in memory, which is ahead of its Secret.
type liveRecord struct {
	record
	// version is that of the Secret when it was last merged or written. What has left the
	// record since then must not come back from there.
	version string
	// waitedFor tells that a distrust has waited for its pods since they were last looked up.
	waitedFor bool
}

// with calls use under the lock, with the live record of that Secret.
func (rs *Records) with(secret string, use func(*liveRecord)) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.bySecret[secret] == nil {
		rs.bySecret[secret] = new(liveRecord)
	}
	use(rs.bySecret[secret])
}

func (rs *Records) keyOf(secret string) kube.Key {
	return kube.NewKey(rs.options.Authorities.Namespace, secret)
}

// note takes its facts from the request and not from the signing controller. The requests outlast a
// restart of certlet, so the ones that were issued since the last write are seen again.
func (rs *Records) note(request *certificatesv1.PodCertificateRequest, q kube.Queue) {
	if r, issued := recordOf(request); issued && !q.Superseded() {
		secret := podcert.RecordName(request.Spec.SignerName)
		rs.with(secret, func(a *liveRecord) { a.merge(r) })
		q.Add(rs.keyOf(secret))
	}
}

// load merges a Secret into its live record, and returns it, or nil if there is none.
func (rs *Records) load(ctx context.Context, name string) (*corev1.Secret, error) {
	secret, err := rs.options.Cluster.Secrets.Get(kube.Untracked(ctx), rs.keyOf(name).ObjectKey)
	if secret != nil {
		rs.with(name, func(a *liveRecord) {
			if a.version != secret.ResourceVersion {
				a.merge(decode(secret.Data[podcert.RecordKey]))
				a.version = secret.ResourceVersion
			}
		})
	}
	return secret, err
}

// loadAll keeps a rotation that asks just after a start from finding the Records empty.
func (rs *Records) loadAll(ctx context.Context) error {
	rs.mu.Lock()
	loaded := rs.loaded
	rs.mu.Unlock()
	if loaded {
		return nil
	}
	var secrets metav1.PartialObjectMetadataList
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := rs.options.Cluster.List(ctx, &secrets, client.InNamespace(rs.options.Authorities.Namespace)); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		if podcert.IsRecordName(secret.Name) {
			if _, err := rs.load(ctx, secret.Name); err != nil {
				return err
			}
		}
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.loaded = true
	return nil
}

// Using names the pods that have a certificate under root, if their issuer is distrusting it.
// Any other root stays until it expires, which no pod certificate outlasts, so no step waits for them.
func (rs *Records) Using(ctx context.Context, root *x509.Certificate) trust.Lag {
	unknown := trust.Lag{Concerned: true, Stragglers: []string{"the pods with pod certificates, whose record cannot be read"}}
	if rs.loadAll(ctx) != nil {
		return unknown
	}
	var lag trust.Lag
	// A tenant can give its own CA any key identifier, so more than one live record may seem to have the root.
	for signerName, pods := range rs.under(root) {
		if distrusting, err := rs.distrusting(ctx, signerName, root); err != nil {
			return unknown
		} else if distrusting {
			lag.Concerned, lag.Stragglers = true, append(lag.Stragglers, pods...)
			rs.lookForGonePods(podcert.RecordName(signerName))
		}
	}
	return lag
}

// HasPods reports whether a signer has pod certificates that have yet to end, or may have.
func (rs *Records) HasPods(ctx context.Context, signerName string) bool {
	if rs.loadAll(ctx) != nil {
		return true
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	a := rs.bySecret[podcert.RecordName(signerName)]
	return a != nil && a.end().After(rs.options.Cluster.Now())
}

// Identities lists those that have a certificate from a signer which has yet to end.
func (rs *Records) Identities(ctx context.Context, signerName string) ([]podcert.Identity, error) {
	if err := rs.loadAll(ctx); err != nil {
		return nil, err
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if a := rs.bySecret[podcert.RecordName(signerName)]; a != nil {
		return a.identities(rs.options.Cluster.Now()), nil
	}
	return nil, nil
}

// under lists the pods under root, by signer.
func (rs *Records) under(root *x509.Certificate) map[string][]string {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	found := map[string][]string{}
	for _, a := range rs.bySecret {
		if pods := a.under(idOf(root.SubjectKeyId), rs.options.Cluster.Now()); len(pods) > 0 {
			found[a.Signer] = pods
		}
	}
	return found
}

func (rs *Records) lookForGonePods(secret string) {
	rs.with(secret, func(a *liveRecord) {
		if rs.options.MayListPods && rs.enqueue != nil && !a.waitedFor {
			a.waitedFor = true
			rs.enqueue(rs.keyOf(secret))
		}
	})
}

func (rs *Records) distrusting(ctx context.Context, signerName string, root *x509.Certificate) (bool, error) {
	key, _ := podcert.IssuerOf(signerName)
	issuer, state, err := rs.options.Authorities.Open(ctx, key.Namespace, issuerref.ToCertlet(key))
	if err != nil {
		if problem.From(err) != nil {
			err = nil // an issuer that is gone distrusts nothing
		}
		return false, err
	}
	return state.WithRequests(issuer, rs.options.Cluster.Now()).History().Requested.Has(root), nil
}

// Lacking names nothing: a pod has a root once the bundle that it mounts has.
func (*Records) Lacking(context.Context, trust.Scope, *x509.Certificate) trust.Lag {
	return trust.Lag{}
}

// Holding lists nothing, for the same reason.
func (*Records) Holding(context.Context, trust.Scope) pki.Certificates { return nil }
