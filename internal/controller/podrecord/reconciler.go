// Package podrecord remembers which pods have a pod certificate under which root, and until
// when. Kubernetes deletes a request long before its certificate ends.
//
// Each signer's record is a Secret of its own in certlet's namespace. In the CA Secret, each
// write would wake every leaf, and a tenant could change that of a CertletIssuer.
package podrecord

import (
	"bytes"
	"context"
	"errors"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
)

const (
	// A record is written at most every minPause, and less often the more pods it names: a full
	// one every half minute. That is well within the time for which Kubernetes keeps a request.
	minPause    = 2 * time.Second
	pausePerPod = 20 * time.Millisecond
)

// Options are the controller's dependencies and settings.
type Options struct {
	Cluster     *kube.Cluster
	Authorities *authority.Store
	// Gate is that of PodCertificateRequests.
	Gate *kube.Gate
	// MayListPods lets a distrust find out which pods are gone.
	MayListPods bool
}

// memory is what one pass leaves for the next.
type memory struct {
	// resting is the end of the pause after a write, or after a look at the pods.
	resting time.Time
}

type pass = kube.Pass[memory]

// New returns the controller, which acts in both modes, and the Records that it stores.
func New(options Options) (kube.Loop, *Records) {
	rs, c := &Records{options: options, bySecret: map[string]*liveRecord{}}, options.Cluster
	return kube.Controller[memory]{
		Name:    "pod-record",
		Workers: 2,
		Optional: []kube.Optional{{
			Gate: options.Gate,
			Feeds: []kube.Feed{
				func(_ context.Context, q kube.Queue) {
					rs.mu.Lock()
					defer rs.mu.Unlock()
					rs.enqueue = q.Add
				},
				kube.Watch(c, &certificatesv1.PodCertificateRequest{}, rs.note),
				kube.Watch(c, kube.Metadata(&corev1.Secret{}), func(secret *metav1.PartialObjectMetadata, q kube.Queue) {
					if secret.Namespace == options.Authorities.Namespace && podcert.IsRecordName(secret.Name) {
						q.Add(kube.KeyOf(secret))
					}
				}),
			},
		}},
		Reconcile: rs.reconcile,
	}.Loop(c), rs
}

func (rs *Records) reconcile(ctx context.Context, pass *pass) error {
	m := pass.Recall("")
	if pass.Now.Before(m.resting) {
		pass.WakeAt(m.resting)
		return kube.ErrDeferred
	}
	err := rs.update(ctx, pass, m)
	if err != nil && !kube.IsRace(err) {
		rs.warn(ctx, pass, err)
	}
	return err
}

// warn puts a failure on the issuer, since the Secret may not exist.
func (rs *Records) warn(ctx context.Context, pass *pass, failure error) {
	var key client.ObjectKey
	rs.with(pass.Key.Name, func(a *liveRecord) { key, _ = podcert.IssuerOf(a.Signer) })
	if issuer := authority.NewIssuer(key); rs.options.Cluster.Get(kube.Untracked(ctx), key, issuer) == nil {
		pass.Warn(issuer, problem.New("PodRecordFailed", "Secret %s, the record of its pod certificates, cannot be kept up to date: %v. Until it can, a distrust may name the wrong pods",
			pass.Key.ObjectKey, failure))
	}
}

// update brings the live record and its Secret into line.
func (rs *Records) update(ctx context.Context, pass *pass, m *memory) error {
	name := pass.Key.Name
	secret, err := rs.load(ctx, name)
	if err != nil {
		return err
	}
	looked, lookErr := rs.dropGonePods(ctx, name)

	var data []byte
	var end time.Time
	var pause time.Duration
	rs.with(name, func(a *liveRecord) {
		a.tidy(pass.Now)
		data, end, pause = a.encode(), a.end(), max(minPause, time.Duration(len(a.Named))*pausePerPod)
		if end.IsZero() && secret == nil {
			delete(rs.bySecret, name)
			pass.Forget()
		}
	})
	pass.WakeAt(end)
	if looked {
		m.resting = pass.Now.Add(pause)
	}
	switch {
	case end.IsZero() && secret != nil:
		err = client.IgnoreNotFound(rs.options.Cluster.Delete(ctx, secret, client.Preconditions{ResourceVersion: &secret.ResourceVersion}))
	case !end.IsZero() && !holds(secret, data, pass.Now):
		m.resting = pass.Now.Add(pause)
		err = rs.store(ctx, pass, data, secret)
	}
	return errors.Join(err, lookErr)
}

// holds reports whether secret, which may be nil, has the record in data. One that has ended
// certificates as well is not worth a write.
func holds(secret *corev1.Secret, data []byte, now time.Time) bool {
	if secret == nil {
		return false
	}
	stored := decode(secret.Data[podcert.RecordKey])
	stored.tidy(now)
	return bytes.Equal(stored.encode(), data)
}

func (rs *Records) store(ctx context.Context, pass *pass, data []byte, current *corev1.Secret) error {
	desired := corev1ac.Secret(pass.Key.Name, pass.Key.Namespace).
		WithType(certletv1.PodRecordSecretType).
		WithLabels(map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy}).
		WithData(map[string][]byte{podcert.RecordKey: data})
	version, err := rs.options.Cluster.Secrets.Apply(ctx, kube.FieldManager, desired, current)
	if err == nil {
		rs.with(pass.Key.Name, func(a *liveRecord) { a.version = version })
	}
	return err
}
