package signer

import (
	"context"
	"crypto/x509"
	"slices"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// A distrust must arrive even where the way from a Secret to its CA is broken: an issuer
// is deleted, an issuerRef has a typo, an intermediate is stuck, a target has moved on.
// So it does not travel that way. The CA Secret announces it, and it holds wherever that
// CA could sign, which is its reach. A tenant's announcement thus stays in its namespace.

// ReasonDistrusted is the reason of a Problem that a distrusted root causes.
const ReasonDistrusted = "Distrusted"

// Reach is the namespace in which the CA Secrets of a namespace can sign. It is empty
// for all of them.
func (r *Resolver) Reach(namespace string) string {
	if namespace == r.ClusterResourceNamespace || namespace == r.Authorities.Namespace {
		return ""
	}
	return namespace
}

// Announced gathers the announcements of the CAs that reach any of the namespaces. An
// empty namespace adds none to those of the cluster's CAs.
func (r *Resolver) Announced(ctx context.Context, namespaces ...string) (rotation.Distrusts, error) {
	homes := slices.Concat(namespaces, []string{r.ClusterResourceNamespace, r.Authorities.Namespace})
	slices.Sort(homes)
	var all rotation.Distrusts
	for _, home := range slices.Compact(homes) {
		if home == "" || !r.Cluster.Serves(home) {
			continue
		}
		announcements, err := r.Cluster.Secrets.Announcements(ctx, home)
		if err != nil {
			return rotation.Distrusts{}, err
		}
		for _, announcement := range announcements {
			all = all.Join(rotation.ParseDistrusts(announcement))
		}
	}
	return all, nil
}

// RecordedBy gathers the distrusts in the Secrets of those of refs that are `ca` issuers,
// whether they can sign or not. An intermediate records there a root that it has left,
// which it may not announce.
func (r *Resolver) RecordedBy(ctx context.Context, namespace string, refs ...cmmeta.IssuerReference) (rotation.Distrusts, error) {
	var all rotation.Distrusts
	for _, ref := range slices.Compact(refs) {
		if ref.Name == "" || !issuerref.IsCertManager(ref) {
			continue
		}
		issuer := issuerFor(namespace, ref)
		if err := r.Cluster.Get(ctx, client.ObjectKeyFromObject(issuer), issuer, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return rotation.Distrusts{}, err
		}
		if issuer.GetSpec().CA == nil {
			continue
		}
		secret, err := r.Cluster.Secrets.Get(ctx, r.caSecretOf(issuer))
		if err != nil && problem.From(err) == nil {
			return rotation.Distrusts{}, err
		}
		if secret != nil {
			all = all.Join(tlssecret.HistoryOf(secret).Distrusts())
		}
	}
	return all, nil
}

// UnderDistrustedRoot is the Problem of a CA that would sign under root. ca names it.
func UnderDistrustedRoot(ca string, root *x509.Certificate) *problem.Problem {
	return problem.New(ReasonDistrusted, "%s is under root %s, which is distrusted; renew, rotate or replace that CA", ca, pki.ShortFingerprint(root))
}
