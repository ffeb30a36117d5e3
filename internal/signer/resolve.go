package signer

import (
	"context"
	"slices"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
)

// Resolver turns an issuerRef into a Signer.
type Resolver struct {
	Cluster     *kube.Cluster
	Authorities *authority.Store
	// ClusterResourceNamespace holds the CA Secrets of ClusterIssuers.
	ClusterResourceNamespace string
	ClusterDomain            string
	TrustSettle              time.Duration

	cas kube.Parsed[parsedCA]
}

// Resolve returns the signer that ref names from namespace, or nil if the issuer
// is a third party's. An issuer that cannot sign gives a Pending error. The
// default issuer is created the first time that anything refers to it.
func (r *Resolver) Resolve(ctx context.Context, namespace string, ref cmmeta.IssuerReference, now time.Time) (*Signer, error) {
	switch {
	case issuerref.IsCertlet(ref):
		return r.resolveCertlet(ctx, namespace, ref)
	case issuerref.IsCertManager(ref):
		return r.resolveCertManager(ctx, namespace, ref, now)
	default:
		return nil, nil
	}
}

// Lineage lists the CA Secrets above a signer's certificates, nearest first. It goes
// from each Secret to the issuer in its annotations, and stops at a Secret that names
// none or whose issuer has no usable CA. s may be nil.
func (r *Resolver) Lineage(ctx context.Context, s *Signer, now time.Time) ([]client.ObjectKey, error) {
	var lineage []client.ObjectKey
	for s != nil && s.CA != nil && !slices.Contains(lineage, s.Secret) && len(lineage) < pki.MaxChainLength {
		lineage = append(lineage, s.Secret)
		secret, err := r.Cluster.Secrets.Get(ctx, s.Secret)
		if err != nil {
			return nil, err
		}
		if secret == nil {
			break
		}
		ref := tlssecret.IssuerOf(secret)
		if ref.Name == "" {
			break
		}
		if s, err = r.Resolve(ctx, secret.Namespace, ref, now); err != nil && Classify(err) == Transient {
			return nil, err
		}
	}
	return lineage, nil
}
