package serving

import (
	"cmp"
	"context"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
)

// memory is what one Secret's pass leaves for the next.
type memory struct {
	hostExpiries hostExpiries
	// written is the Certificate as certlet last wanted it.
	written *cmapi.Certificate
	// warnings are by the UID of an applicant, and warned lists their keys.
	warnings kube.Warnings[types.UID]
	warned   sets.Set[types.UID]
}

func (r *reconciler) memoryOf(key client.ObjectKey) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memories[key] == nil {
		r.memories[key] = &memory{}
	}
	return r.memories[key]
}

func (r *reconciler) forget(key subject) {
	r.tracker.Forget(key)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memories, key.ObjectKey)
}

func (r *reconciler) reconcileSecret(ctx context.Context, key subject, now time.Time) (time.Time, error) {
	m := r.memoryOf(key.ObjectKey)
	s, err := r.read(ctx, key.ObjectKey)
	if err != nil {
		return time.Time{}, err
	}
	var version string
	if s.certificate != nil {
		version = s.certificate.ResourceVersion
	}
	if r.writes.Stale(s.key, version) {
		return time.Time{}, nil
	}

	p := decide(s, m.hostExpiries, now)
	retry, err := r.write(ctx, s, p, m, now)
	switch {
	case kube.IsRace(err):
		return time.Time{}, err
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		// Nothing is wrong, and the Services will tell when the namespace is back.
		err = nil
	case err != nil:
		p.refusal = problem.New(reasonWriteFailed, "The API server refuses Certificate %s: %v. certlet keeps trying", s.key, err)
	}
	// A lease that has ended must stay on record until the write has gone through.
	if err == nil && retry.IsZero() {
		m.hostExpiries = p.hostExpiries
	}
	wake := schedule.Earliest(retry, p.hostExpiries.nextEnd(), m.report(r.Cluster.Events, s, p, now))
	if len(s.applicants) == 0 && len(m.hostExpiries) == 0 && err == nil {
		r.forget(key)
	}
	return wake, err
}

func (m *memory) report(events kube.Events, s state, p plan, now time.Time) (wake time.Time) {
	warned := sets.New[types.UID]()
	for _, applicant := range s.applicants {
		uid := applicant.meta.UID
		warned.Insert(uid)
		wake = schedule.Earliest(wake, m.warnings.Report(events, uid, applicant.meta, present(cmp.Or(p.refusal, p.issuerConflicts[uid])), now))
	}
	for gone := range m.warned.Difference(warned) {
		m.warnings.Report(events, gone, nil, nil, now)
	}
	m.warned = warned
	return wake
}

// write returns when to try again if it holds a write back.
func (r *reconciler) write(ctx context.Context, s state, p plan, m *memory, now time.Time) (time.Time, error) {
	if p.deleteCertificate {
		if err := r.remove(ctx, cmapi.CertificateKind, s.certificate); err != nil {
			return time.Time{}, err
		}
	}
	if p.deleteSecret {
		return time.Time{}, r.remove(ctx, secretKind, s.secret.DeepCopy())
	}
	wanted, current := p.certificate, s.ownCertificate()
	if wanted == nil || current != nil && equality.Semantic.DeepEqual(wanted, current) {
		return time.Time{}, nil
	}
	if m.written != nil && equality.Semantic.DeepEqual(m.written.Spec, wanted.Spec) && equality.Semantic.DeepEqual(m.written.OwnerReferences, wanted.OwnerReferences) {
		if delay := r.damper.Delay(s.key, now); delay > 0 {
			if r.damper.Newsworthy(s.key, now) {
				r.Cluster.Events.Warn(s.applicants[0].meta, problem.New("Contested",
					"Another writer keeps changing or deleting Certificate %s, so certlet repairs it only every %s; have that tool leave it alone", s.key, kube.RepairInterval))
			}
			return now.Add(delay), nil
		}
	}

	stored := wanted.DeepCopy()
	if current == nil {
		if err := r.Cluster.Create(ctx, stored); err != nil {
			return time.Time{}, err
		}
		r.Cluster.Events.Normal(s.applicants[0].meta, "CertificateCreated", fmt.Sprintf("Created Certificate %s, which writes the Secret of that name", s.key))
	} else if err := r.Cluster.Patch(ctx, stored, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{})); err != nil {
		return time.Time{}, client.IgnoreNotFound(err)
	}
	m.written = wanted
	r.writes.Wrote(s.key, stored.ResourceVersion)
	log.FromContext(ctx).V(1).Info("wrote the Certificate", "dnsNames", wanted.Spec.DNSNames)
	return time.Time{}, nil
}

// remove deletes obj only as it was read: since then, somebody may have made it theirs.
func (r *reconciler) remove(ctx context.Context, kind string, obj client.Object) error {
	err := r.Cluster.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
	if err == nil {
		log.FromContext(ctx).Info("deleted", "kind", kind)
	}
	return client.IgnoreNotFound(err)
}
