package certificate

import (
	"context"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
)

// These kinds mark keys among those of Certificates: that of a Secret which a distrust may concern,
// and that of the reach of an announcement.
const (
	secretKind = "Secret"
	reachKind  = "Reach"
)

// feedUnclaimed queues each Secret that has a distrust request, and the reach of each that has an announcement.
func (r *reconciler) feedUnclaimed(ctx context.Context, q kube.Queue) {
	r.queue = q
	enqueueReach := func(secret client.Object, q kube.Queue) {
		if kube.Announces(secret) {
			q.Add(kube.Key{Kind: reachKind, ObjectKey: client.ObjectKey{Namespace: r.Resolver.Reach(secret.GetNamespace())}})
		}
	}
	kube.Watch(r.Cluster, kube.Metadata(&corev1.Secret{}), func(secret *metav1.PartialObjectMetadata, q kube.Queue) { enqueueReach(secret, q) })(ctx, q)
	kube.Watch(r.Cluster, &corev1.Secret{}, func(secret *corev1.Secret, q kube.Queue) {
		enqueueReach(secret, q)
		if tlssecret.HasDistrustRequests(secret) {
			q.Add(kube.Key{Kind: secretKind, ObjectKey: client.ObjectKeyFromObject(secret)})
		}
	})(ctx, q)
}

// enqueueUnclaimed queues the Secrets in a reach that no Certificate's pass will look at.
func (r *reconciler) enqueueUnclaimed(ctx context.Context, reach string) error {
	var secrets corev1.SecretList
	if err := r.Cluster.List(ctx, &secrets, client.InNamespace(reach), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range secrets.Items {
		key := client.ObjectKeyFromObject(&secrets.Items[i])
		if claims, err := r.Secrets.Claims(ctx, key); err != nil {
			return err
		} else if len(claims) == 0 {
			r.queue.Add(kube.Key{Kind: secretKind, ObjectKey: key})
		}
	}
	return nil
}

// reconcileUnclaimed carries distrusts out in a Secret whose Certificate has been deleted,
// or names another Secret now. Pods may still mount it.
func (r *reconciler) reconcileUnclaimed(ctx context.Context, loop *kube.Pass[memory]) error {
	key := loop.Key.ObjectKey
	secret, err := r.Cluster.Secrets.Get(ctx, key)
	if err != nil {
		return err
	}
	if secret == nil {
		loop.Forget()
		return nil
	}
	if tlssecret.CertificateOf(secret) == "" {
		return nil
	}
	if !r.Mode.Standalone() {
		loop.WakeAt(loop.Now.Add(signer.Recheck)) // a change of mode queues only Certificates
		return nil
	}
	former := &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: tlssecret.CertificateOf(secret)},
		Spec:       cmapi.CertificateSpec{SecretName: key.Name},
	}
	if err := kube.Track(ctx, kube.Key{Kind: cmapi.CertificateKind, ObjectKey: client.ObjectKeyFromObject(former)}); err != nil {
		return err
	}
	if claims, err := r.Secrets.Claims(ctx, key); err != nil || len(claims) > 0 {
		return err
	}
	p := &pass{Pass: loop, reconciler: r, crt: former, memory: loop.Recall(secret.UID), secret: secret, current: tlssecret.Read(secret)}
	if err := p.readDistrusts(ctx); err != nil {
		return err
	}
	return p.distrustInPlace(ctx, &outcome{phase: phaseBlocked})
}
