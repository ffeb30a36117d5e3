package serving

import (
	"context"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

// ownerManager applies the owner reference and nothing else. cert-manager
// removes only a reference that its own field manager holds, so the two never
// fight, and certlet in turn removes none but its own.
const ownerManager = "certlet-delete-secret"

// secretOwners carries out certlet.dev/delete-secret on the Secrets that
// cert-manager writes. Standalone, the reference is part of the Secret's one write.
type secretOwners struct {
	cluster *kube.Cluster
	mode    kube.Mode
	damper  kube.Damper[client.ObjectKey]
}

func setupSecretOwners(mgr manager.Manager, c *kube.Cluster, mode kube.Mode) error {
	r := &secretOwners{cluster: c, mode: mode}
	return kube.Controller[client.ObjectKey]{
		Name:      "delete-secret",
		Workers:   2,
		Reconcile: r.reconcile,
		Sources: []ctrlsource.TypedSource[client.ObjectKey]{
			kube.Watch(c, &corev1.Secret{}, kube.Itself),
			kube.Watch(c, &cmapi.Certificate{}, func(crt *cmapi.Certificate, q kube.Queue[client.ObjectKey]) {
				if deletesSecret(crt) {
					q.Add(client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName})
				}
			}),
			kube.OnModeChange(c, mode, c.Keys(&corev1.SecretList{})),
		},
	}.Register(mgr, c)
}

func deletesSecret(crt *cmapi.Certificate) bool {
	return crt.Annotations[certletv1.DeleteSecretAnnotation] == "true"
}

func (r *secretOwners) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	select {
	case <-r.mode.Ready():
	case <-ctx.Done():
		return reconcile.Result{}, ctx.Err()
	}
	secret, err := r.cluster.Secrets.Get(ctx, key)
	if secret == nil || secret.Annotations[cmapi.CertificateNameKey] == "" {
		return reconcile.Result{}, err
	}
	// The second look is live. A Certificate that is being deleted with
	// --cascade=orphan loses its reference before the cache may know why.
	var crt cmapi.Certificate
	for _, reader := range []client.Reader{r.cluster, r.cluster.Live} {
		crt = cmapi.Certificate{}
		err := reader.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: secret.Annotations[cmapi.CertificateNameKey]}, &crt)
		if err != nil || !ownerIsWrong(secret, &crt, r.mode.Standalone()) {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}

	now := time.Now()
	if delay := r.damper.Delay(key, now); delay > 0 {
		if r.damper.Newsworthy(key, now) {
			r.cluster.Events.Warn(&crt, problem.New("Contested",
				"Another writer keeps removing the owner reference of Secret %q, so certlet repairs it only every %s; have that tool leave it alone", key.Name, kube.RepairInterval))
		}
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	desired := corev1ac.Secret(key.Name, key.Namespace)
	if deletesSecret(&crt) {
		desired.WithOwnerReferences(metav1ac.OwnerReference().
			WithAPIVersion(cmapi.SchemeGroupVersion.String()).WithKind(cmapi.CertificateKind).WithName(crt.Name).WithUID(crt.UID))
	}
	if _, err = r.cluster.Secrets.Apply(ctx, ownerManager, desired, secret); err != nil && !kube.IsRace(err) {
		r.cluster.Events.Warn(&crt, problem.New("OwnerNotSet", "The API server refuses the owner reference on Secret %q: %v. certlet keeps trying", key.Name, err))
	}
	return reconcile.Result{}, err
}

// ownerIsWrong reports whether the Secret needs a reference to crt, which it
// names as its writer, or has one from certlet that is no longer wanted.
func ownerIsWrong(secret *corev1.Secret, crt *cmapi.Certificate, standalone bool) bool {
	switch {
	case crt.Spec.SecretName != secret.Name || crt.DeletionTimestamp != nil || secret.DeletionTimestamp != nil:
		return false
	case deletesSecret(crt):
		return !standalone && !kube.HasOwner(secret.OwnerReferences, crt.UID)
	default:
		return len(secret.OwnerReferences) > 0 &&
			slices.ContainsFunc(secret.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ownerManager })
	}
}
