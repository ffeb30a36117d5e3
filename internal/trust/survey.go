// Package trust finds out how far a rotation has come: which targets and
// Secrets have a new root, and which certificates are still under an old one.
package trust

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"maps"
	"slices"
	"sync"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/controller/inject"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

const (
	// rootField indexes leaf Secrets by the first entry of their ca.crt.
	rootField = "root"
	// costFactor keeps counting a large fleet to a tenth of one core: an answer
	// is reused for this many times as long as it took.
	costFactor  = 10
	forgetAfter = time.Hour
)

// Surveyor answers from the caches. It remembers when each answer last
// improved, in memory only: after a restart the waits begin again, which is
// the safe way to be wrong.
type Surveyor struct {
	cluster  *kube.Cluster
	register *inject.Register
	settle   time.Duration

	mu      sync.Mutex
	started time.Time
	answers map[question]answer
	swept   time.Time
}

type question struct {
	secret    client.ObjectKey
	old, next string
}

type answer struct {
	rotation.Progress
	asked, stale time.Time
}

// NewSurveyor must be called before the manager starts.
func NewSurveyor(c *kube.Cluster, register *inject.Register, mode kube.Mode, settle time.Duration) *Surveyor {
	c.Index(&corev1.Secret{}, rootField, func(obj client.Object) []string {
		block, _ := pem.Decode(obj.(*corev1.Secret).Data[cmmeta.TLSCAKey])
		if block == nil {
			return nil
		}
		sum := sha256.Sum256(block.Bytes)
		return []string{hex.EncodeToString(sum[:])}
	})
	s := &Surveyor{cluster: c, register: register, settle: settle, answers: map[question]answer{}}
	mode.OnChange(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.started = time.Time{}
	})
	return s
}

// Timing counts deadlines from this replica's first pass in its present role.
func (s *Surveyor) Timing() rotation.Timing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started.IsZero() {
		s.started = s.cluster.Now()
	}
	return rotation.Timing{Settle: s.settle, Started: s.started}
}

// OfAuthority surveys the readers of a certlet issuer's roots.
func (s *Surveyor) OfAuthority(ctx context.Context, secret client.ObjectKey) rotation.Survey {
	return view{s, ctx, secret, []inject.Origin{{ObjectKey: secret}}, true}
}

// OfCertificate surveys the readers of a Certificate's Secret and of the CA
// Secrets above it. inCACrt tells whether a new root is spread through ca.crt.
func (s *Surveyor) OfCertificate(ctx context.Context, crt *cmapi.Certificate, lineage []client.ObjectKey, inCACrt bool) rotation.Survey {
	secret := client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName}
	origins := []inject.Origin{{Certificate: true, ObjectKey: client.ObjectKeyFromObject(crt)}, {ObjectKey: secret}}
	for _, ancestor := range lineage {
		origins = append(origins, inject.Origin{ObjectKey: ancestor})
	}
	return view{s, ctx, secret, origins, inCACrt}
}

// view lives for one pass. It holds that pass's context, so that the code
// which decides need not know of one.
type view struct {
	*Surveyor
	ctx     context.Context
	secret  client.ObjectKey
	origins []inject.Origin
	inCACrt bool
}

func (v view) Targets(next *x509.Certificate) rotation.Progress {
	lacking, followed := v.register.Lacking(v.ctx, v.origins, next, v.inCACrt)
	if !followed {
		return rotation.Progress{}
	}
	return v.remember(question{secret: v.secret, next: pki.Fingerprint(next)}, lacking, 0)
}

func (v view) Peers(old, next *x509.Certificate) rotation.Progress {
	return v.count(question{old: pki.Fingerprint(old), next: pki.Fingerprint(next)}, func(peers []corev1.Secret) []string {
		wanted := pki.PEM(next)
		var stragglers []string
		origins := make([]inject.Origin, 0, len(peers))
		for i := range peers {
			key := client.ObjectKeyFromObject(&peers[i])
			if bytes.Contains(peers[i].Data[cmmeta.TLSCAKey], wanted) {
				origins = append(origins, inject.Origin{ObjectKey: key})
			} else {
				stragglers = append(stragglers, "Secret/"+key.String())
			}
		}
		lacking, _ := v.register.Lacking(v.ctx, origins, next, true)
		return append(stragglers, lacking...)
	})
}

func (v view) Users(old *x509.Certificate) rotation.Progress {
	return v.count(question{old: pki.Fingerprint(old)}, func(users []corev1.Secret) []string {
		stragglers := make([]string, len(users))
		for i := range users {
			stragglers[i] = "Secret/" + client.ObjectKeyFromObject(&users[i]).String()
		}
		return stragglers
	})
}

// count answers a question about all Secrets under a root. Every one of them
// may be asking it, so the answer is shared.
func (v view) count(q question, stragglersOf func([]corev1.Secret) []string) rotation.Progress {
	began := v.cluster.Now()
	v.mu.Lock()
	known := v.answers[q]
	v.mu.Unlock()
	if began.Before(known.stale) {
		return known.Progress
	}
	secrets, err := v.secretsUnder(q.old)
	if err != nil {
		return v.remember(q, []string{"the Secrets, which cannot be listed"}, 0)
	}
	stragglers := stragglersOf(secrets)
	slices.Sort(stragglers)
	return v.remember(q, stragglers, costFactor*v.cluster.Now().Sub(began))
}

// secretsUnder leaves out Secrets whose Certificate is gone: nothing will ever
// move them.
func (v view) secretsUnder(fingerprint string) ([]corev1.Secret, error) {
	var list corev1.SecretList
	if err := v.cluster.List(v.ctx, &list, client.MatchingFields{rootField: fingerprint}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(secret corev1.Secret) bool {
		var crt cmapi.Certificate
		err := v.cluster.Get(v.ctx, client.ObjectKey{Namespace: secret.Namespace, Name: secret.Annotations[cmapi.CertificateNameKey]}, &crt, client.UnsafeDisableDeepCopy)
		return client.IgnoreNotFound(err) == nil && crt.Spec.SecretName != secret.Name
	}), nil
}

func (s *Surveyor) remember(q question, stragglers []string, reuse time.Duration) rotation.Progress {
	now := s.cluster.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	a, known := s.answers[q]
	if !known || len(stragglers) < len(a.Stragglers) {
		a.Since = now
	}
	a.Stragglers, a.asked, a.stale = stragglers, now, now.Add(reuse)
	s.answers[q] = a
	if now.Sub(s.swept) > forgetAfter {
		maps.DeleteFunc(s.answers, func(_ question, a answer) bool { return now.Sub(a.asked) > forgetAfter })
		s.swept = now
	}
	return a.Progress
}
