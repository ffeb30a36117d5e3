// Package trustbundle keeps a ClusterTrustBundle of each cluster issuer's roots.
package trustbundle

import (
	"context"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
)

// Options are the controller's dependencies and settings.
type Options struct {
	Cluster     *kube.Cluster
	Authorities *authority.Store
	// Gate is that of ClusterTrustBundles.
	Gate        *kube.Gate
	TrustSettle time.Duration
	// HasPods reports whether a signer has pod certificates that have yet to end.
	HasPods func(ctx context.Context, signerName string) bool
}

type reconciler struct{ Options }

type pass = kube.Pass[kube.NoMemory]

// New returns the controller, which acts in both modes, and the Reader of its bundles.
func New(options Options) (kube.Loop, *Reader) {
	r, reader, c := &reconciler{options}, &Reader{options: options}, options.Cluster
	return kube.Controller[kube.NoMemory]{
		Name:    "trust-bundle",
		Workers: 2,
		Backlog: &reader.backlog,
		Optional: []kube.Optional{{
			Gate:  r.Gate,
			Feeds: []kube.Feed{kube.Watch(c, &certletv1.CertletClusterIssuer{}, kube.Itself)},
			Reads: []client.Object{&corev1.Secret{}, &certificatesv1.ClusterTrustBundle{}},
		}},
		Reconcile: r.reconcile,
	}.Loop(c), reader
}

func (r *reconciler) reconcile(ctx context.Context, pass *pass) error {
	issuer := new(certletv1.CertletClusterIssuer)
	if found, err := pass.Load(ctx, issuer); !found || issuer.DeletionTimestamp != nil {
		return err // the garbage collector deletes the bundle
	}
	secret, state, err := r.Authorities.Read(ctx, issuer)
	if problem.From(err) != nil {
		return nil // the issuer's status says why, and the bundle's roots are still the right ones
	} else if secret == nil {
		return err
	}
	current, err := bundleOf(ctx, r.Cluster, issuer.Name)
	if err != nil {
		return err
	}
	bundle := desired(current, issuer, state.IssuingCA(issuer, r.TrustSettle))
	contested := func() *problem.Problem {
		return problem.New("Contested", "Another writer keeps changing or deleting ClusterTrustBundle %q, so certlet repairs it only every %s; take it out of that tool's manifests",
			bundle.Name, kube.RepairInterval)
	}
	if equality.Semantic.DeepEqual(current, bundle) || !pass.MayRepair(kube.AsAskedBy(secret, bundle.Name), issuer, contested) {
		return nil
	}
	if current.UID == "" {
		err = r.Cluster.Create(ctx, bundle)
	} else {
		err = r.Cluster.Patch(ctx, bundle, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{}))
	}
	if err == nil {
		log.FromContext(ctx).Info("published", "bundle", bundle.Name)
	}
	return client.IgnoreNotFound(err)
}

// bundleOf returns an empty bundle if the cluster issuer has none.
func bundleOf(ctx context.Context, c *kube.Cluster, issuer string) (*certificatesv1.ClusterTrustBundle, error) {
	bundle := new(certificatesv1.ClusterTrustBundle)
	return bundle, client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Name: podcert.BundleName(issuer)}, bundle))
}
