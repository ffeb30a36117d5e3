package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

// memory is what one Secret's pass leaves for the next.
type memory struct {
	hostExpiries  hostExpiries
	companionWait companionWait
	// written is the Certificate as certlet last wanted it.
	written *cmapi.Certificate
}

func (r *reconciler) reconcileSecret(ctx context.Context, pass *pass) error {
	m := pass.Recall("") // a Secret that is deleted and made again is still for the same hosts
	s, err := r.read(ctx, pass.Key.ObjectKey)
	if err != nil {
		return err
	}

	s.companionWait = m.companionWait
	p := decide(s, m.hostExpiries, pass.Now)
	err = r.write(ctx, pass, s, p, m)
	switch {
	case err == nil, apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		// A write that fails because the namespace is being deleted is no fault. If the
		// namespace comes back, its Services will queue the Secret again. The expiries are
		// saved only after the write: if an expired host were forgotten while still in the
		// Certificate, the next pass would give it restoreGrace.
		m.hostExpiries, m.companionWait, err = p.hostExpiries, p.companionWait, nil
	case !errors.Is(err, kube.ErrDeferred):
		p.refusal = problem.New(reasonWriteFailed, "The API server refuses Certificate %s: %v. certlet keeps trying", s.key, err)
	}

	pass.WakeAt(p.hostExpiries.nextEnd())
	if p.companionWait.until.After(pass.Now) {
		pass.WakeAt(p.companionWait.until)
	}
	for _, a := range s.applicants {
		pass.Warn(a.meta, cmp.Or(p.refusal, p.issuerConflicts[a.meta.UID]), p.companionFault, p.companionConflicts[a.meta.UID])
	}
	if len(s.applicants) == 0 && len(m.hostExpiries) == 0 && err == nil {
		pass.Forget()
	}
	return err
}

func (r *reconciler) write(ctx context.Context, pass *pass, s state, p plan, m *memory) error {
	if p.deleteCertificate {
		if err := r.remove(ctx, cmapi.CertificateKind, s.certificate); err != nil {
			return err
		}
	}
	if p.deleteSecret {
		return r.remove(ctx, secretKind, s.secret.DeepCopy())
	}
	wanted, current := p.certificate, s.ownCertificate()
	if wanted == nil || current != nil && equality.Semantic.DeepEqual(wanted, current) {
		return nil
	}
	repair := m.written != nil && equality.Semantic.DeepEqual(m.written.Spec, wanted.Spec) &&
		equality.Semantic.DeepEqual(m.written.OwnerReferences, wanted.OwnerReferences)
	contested := func() *problem.Problem {
		return problem.New("Contested",
			"Another writer keeps changing or deleting Certificate %s, so certlet repairs it only every %s; have that tool leave it alone", s.key, kube.RepairInterval)
	}
	if repair && !pass.MayRepair(wanted.Name, s.applicants[0].meta, contested) {
		return kube.ErrDeferred
	}

	stored := wanted.DeepCopy()
	if current == nil {
		if err := r.Cluster.Create(ctx, stored); err != nil {
			return err
		}
		r.Cluster.Events.Normal(s.applicants[0].meta, "CertificateCreated", fmt.Sprintf("Created Certificate %s, which writes the Secret of that name", s.key))
	} else if err := r.Cluster.Patch(ctx, stored, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{})); err != nil {
		return client.IgnoreNotFound(err)
	}
	m.written = wanted
	log.FromContext(ctx).V(1).Info("wrote the Certificate", "dnsNames", wanted.Spec.DNSNames)
	return nil
}

// remove deletes obj only if it is unchanged since it was read, as a user may have taken
// it over meanwhile.
func (r *reconciler) remove(ctx context.Context, kind string, obj client.Object) error {
	err := r.Cluster.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
	if err == nil {
		log.FromContext(ctx).Info("deleted", "kind", kind)
	}
	return client.IgnoreNotFound(err)
}
