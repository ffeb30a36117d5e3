// Package deletesecret carries out certlet.dev/delete-secret on the Secrets that
// cert-manager writes, by making the Certificate their owner. When certlet is
// standalone, the Certificate controller sets that owner reference as it writes the
// Secret.
package deletesecret

import (
	"context"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

type reconciler struct {
	cluster *kube.Cluster
	secrets *tlssecret.Store
	mode    kube.Mode
}

// New returns the controller, whose keys are Secrets.
func New(c *kube.Cluster, secrets *tlssecret.Store, mode kube.Mode) kube.Loop {
	r := &reconciler{cluster: c, secrets: secrets, mode: mode}
	return kube.Controller[kube.NoMemory]{
		Name:    "delete-secret",
		Workers: 2,
		Feeds: []kube.Feed{
			kube.Watch(c, &corev1.Secret{}, kube.Itself),
			kube.Watch(c, &cmapi.Certificate{}, func(crt *cmapi.Certificate, q kube.Queue) {
				if tlssecret.GoesWith(crt) {
					q.Add(kube.NewKey(crt.Namespace, crt.Spec.SecretName))
				}
			}),
			kube.OnModeChange(c, mode, c.Keys(&corev1.SecretList{})),
		},
		Reconcile: r.reconcile,
	}.Loop(c)
}

func (r *reconciler) reconcile(ctx context.Context, pass *kube.Pass[kube.NoMemory]) error {
	select {
	case <-r.mode.Ready():
	case <-ctx.Done():
		return ctx.Err()
	}
	// Every leaf Secret is a key here, and the Feeds cover both reads, so
	// tracking them would only cost memory.
	ctx, key := kube.Untracked(ctx), pass.Key.ObjectKey
	secret, err := r.cluster.Secrets.Get(ctx, key)
	if secret == nil || tlssecret.CertificateOf(secret) == "" {
		return err
	}
	// A write that the cache calls for is confirmed with the API server. Deleting a
	// Certificate with --cascade=orphan removes the Secret's owner reference, possibly
	// before the cache shows the deletion. Putting it back would get the Secret deleted.
	var crt cmapi.Certificate
	for _, reader := range []client.Reader{r.cluster, r.cluster.Live} {
		crt = cmapi.Certificate{}
		err := reader.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: tlssecret.CertificateOf(secret)}, &crt)
		if err != nil || !ownerIsWrong(secret, &crt, r.mode.Standalone()) {
			return client.IgnoreNotFound(err)
		}
	}

	contested := func() *problem.Problem {
		return problem.New("Contested",
			"Another writer keeps removing the owner reference of Secret %q, so certlet repairs it only every %s; have that tool leave it alone", key.Name, kube.RepairInterval)
	}
	if !pass.MayRepair(kube.AsAskedBy(&crt, key.Name), &crt, contested) {
		return nil
	}
	if err = r.secrets.WriteOwner(ctx, &crt, secret); err != nil && !kube.IsRace(err) {
		pass.Warn(&crt, problem.New("OwnerNotSet", "The API server refuses the owner reference on Secret %q: %v. certlet keeps trying", key.Name, err))
	}
	return err
}

// ownerIsWrong reports whether the Secret needs a reference to crt, which it
// names as its writer, or has one from certlet that is no longer wanted.
func ownerIsWrong(secret *corev1.Secret, crt *cmapi.Certificate, standalone bool) bool {
	switch {
	case crt.Spec.SecretName != secret.Name || crt.DeletionTimestamp != nil || secret.DeletionTimestamp != nil:
		return false
	case tlssecret.GoesWith(crt):
		return !standalone && !kube.HasOwner(secret.OwnerReferences, crt.UID)
	default:
		return len(secret.OwnerReferences) > 0 &&
			slices.ContainsFunc(secret.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == tlssecret.OwnerManager })
	}
}
