package certletissuer

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
)

const (
	// maxFound bounds the orphaned roots that nobody has named, since they are found in
	// objects that tenants can write.
	maxFound = 16
	// indexTime is ample for the injector to read the targets after a start.
	indexTime = time.Minute
)

// memory is what one pass leaves for the next.
type memory struct {
	// indexed is when a search for orphaned roots can be taken to have seen every target.
	indexed time.Time
	// searchedUnder is the signing root as of the last such search.
	searchedUnder *x509.Certificate
	// trial is the last comparison of a supplied CA with the leaves.
	trial trial
	// reporter paces what the status shows of a rotation.
	reporter progress.Reporter
}

// searched notes a search whose result has been stored. It returns when to search again, or zero.
func (m *memory) searched(signing *x509.Certificate, now time.Time) time.Time {
	if m.indexed.IsZero() {
		m.indexed = now.Add(indexTime)
	}
	if now.Before(m.indexed) {
		return m.indexed
	}
	m.searchedUnder = signing
	return time.Time{}
}

// findOrphans lists roots that the issuer has published, among which are any that its CA
// Secret has lost. The status still shows those, unless the issuer was replaced along with
// the Secret. So the readers are searched as well: after a start, after the signing root
// has changed behind the controller's back, and for a distrust request that names no root.
func (r *reconciler) findOrphans(ctx context.Context, m *memory, issuer authority.Issuer, state authority.State, now time.Time) (pki.Certificates, error) {
	shown, _ := pki.ParseCertificates(issuer.GetStatus().CABundle)
	asked := rotation.DistrustAnnotationIn(issuer.GetAnnotations())
	unmatched := asked.Unmatched(state.WithRequests(issuer, now).History().Distrusts())
	if state.Signing.Root().Equal(m.searchedUnder) && len(unmatched) == 0 {
		return shown, nil
	}
	held, err := r.Surveyor.HeldBySecrets(ctx, issuer.GetNamespace(), func(secret *corev1.Secret) bool {
		ref := tlssecret.IssuerOf(secret)
		return issuerref.IsCertlet(ref) && ref.Name == issuer.GetName()
	})
	if err != nil {
		return nil, err
	}
	held = append(held, r.Surveyor.HeldByReaders(ctx, trust.OfCA(r.Authorities.SecretKey(issuer)))...)
	held = held.Without(func(root *x509.Certificate) bool {
		return !authority.CouldHaveMade(issuer, root) || root.Equal(state.Signing.Root()) || shown.Contains(root)
	})
	if len(held) == 0 {
		return shown, nil
	}
	// A Certificate may have come from another issuer whose roots have the same name.
	others, err := r.rootsOfOthers(ctx, issuer)
	if err != nil {
		return nil, err
	}
	held = held.Without(func(root *x509.Certificate) bool {
		return slices.ContainsFunc(others, func(other certletv1.RootStatus) bool {
			return other.State != certletv1.RootOrphaned && other.Fingerprint == pki.Fingerprint(root)
		})
	})
	found := shown
	for _, root := range held {
		if asked.Names(root) || len(state.WithOrphans(issuer, found, now).History().Orphaned) < maxFound {
			found = found.With(root)
		}
	}
	return found, nil
}

// rootsOfOthers lists the roots in the status of every other certlet issuer.
func (r *reconciler) rootsOfOthers(ctx context.Context, issuer authority.Issuer) ([]certletv1.RootStatus, error) {
	var namespaced certletv1.CertletIssuerList
	if err := r.Cluster.List(kube.Untracked(ctx), &namespaced); err != nil {
		return nil, err
	}
	var clusterWide certletv1.CertletClusterIssuerList
	if err := r.Cluster.List(kube.Untracked(ctx), &clusterWide); err != nil {
		return nil, err
	}
	var roots []certletv1.RootStatus
	add := func(other authority.Issuer) {
		if other.GetUID() != issuer.GetUID() {
			roots = append(roots, other.GetStatus().Roots...)
		}
	}
	for i := range namespaced.Items {
		add(&namespaced.Items[i])
	}
	for i := range clusterWide.Items {
		add(&clusterWide.Items[i])
	}
	return roots, nil
}
