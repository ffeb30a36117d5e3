package trustbundle

import (
	"context"
	"crypto/x509"

	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/trust"
)

// Reader is the trust.Reader through which a cluster issuer's rotation waits for its bundle.
// The leaves under the issuer do not wait for it again.
type Reader struct {
	options Options
	backlog kube.Backlog
}

// Lacking names the bundle of the scope's issuer, unless it holds root.
func (r *Reader) Lacking(ctx context.Context, scope trust.Scope, root *x509.Certificate) trust.Lag {
	unknown := trust.Lag{Concerned: true, Stragglers: []string{"its ClusterTrustBundle, which cannot be read yet"}}
	issuer, err := r.issuerOf(ctx, scope)
	switch {
	case err != nil, issuer != nil && r.options.Gate.Undecided():
		return unknown
	case issuer == nil || !r.options.Gate.Open():
		return trust.Lag{}
	}
	bundle, err := bundleOf(ctx, r.options.Cluster, issuer.Name)
	if err != nil {
		return unknown
	}
	lag := trust.Lag{Concerned: true, Mounted: true}
	if r.options.HasPods(ctx, podcert.SignerName(client.ObjectKeyFromObject(issuer))) {
		lag.LoadTime = loadTime(issuer, r.options.TrustSettle)
	}
	if !rootsIn(bundle).Contains(root) {
		lag.Stragglers = []string{"ClusterTrustBundle/" + podcert.BundleName(issuer.Name)}
		lag.Backlogged = r.backlog.Has(kube.KeyOf(issuer), r.options.Cluster.Now())
		// Pods get their certificates with no Trust step of their own. A bundle that certlet could never create has no readers.
		lag.Refusing = bundle.UID != ""
	}
	return lag
}

// Using names nothing: a bundle only trusts.
func (*Reader) Using(context.Context, *x509.Certificate) trust.Lag { return trust.Lag{} }

// Holding lists the roots in the bundle of the scope's issuer.
func (r *Reader) Holding(ctx context.Context, scope trust.Scope) pki.Certificates {
	issuer, _ := r.issuerOf(ctx, scope)
	if issuer == nil || !r.options.Gate.Open() {
		return nil
	}
	bundle, _ := bundleOf(ctx, r.options.Cluster, issuer.Name)
	return rootsIn(bundle)
}

// issuerOf returns the cluster issuer whose own scope this is, or nil.
func (r *Reader) issuerOf(ctx context.Context, scope trust.Scope) (*certletv1.CertletClusterIssuer, error) {
	if !scope.OfIssuer {
		return nil, nil
	}
	var issuers certletv1.CertletClusterIssuerList
	err := r.options.Cluster.List(ctx, &issuers, client.UnsafeDisableDeepCopy)
	for i := range issuers.Items {
		if issuer := &issuers.Items[i]; r.options.Authorities.SecretKey(issuer) == scope.Origins[0].ObjectKey {
			return issuer, nil
		}
	}
	return nil, err
}
