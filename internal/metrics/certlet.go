package metrics

import (
	"context"
	"errors"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
)

var (
	objectLabels = []string{"kind", "namespace", "name"}

	standaloneMode     = describe("certlet_standalone", "1 while certlet does cert-manager's job, else 0. Only the leader reports it.")
	caExpiry           = describe("certlet_ca_expiration_timestamp_seconds", "When the CA that an issuer signs with expires.", objectLabels...)
	chainExpiry        = describe("certlet_certificate_chain_expiration_timestamp_seconds", "When the first certificate in a Certificate's chain expires.", "namespace", "name")
	certletIssuerReady = describe("certlet_issuer_ready", "1 if a certlet issuer is Ready, else 0.", objectLabels...)
	rotating           = describe("certlet_issuer_rotating", "1 while a certlet issuer rotates its root, else 0.", objectLabels...)
	caExpiring         = describe("certlet_issuer_ca_expiring", "1 while a certlet issuer's supplied CA is in the last third of its life, else 0.", objectLabels...)
	caUnusable         = describe("certlet_issuer_ca_unusable", "1 while a certlet issuer cannot put the CA in its spec to use, else 0.", objectLabels...)
	bundleExpiry       = describe("certlet_bundle_expiration_timestamp_seconds", "When one of a target's CA bundles is left with no valid root.", objectLabels...)
	targetInSync       = describe("certlet_target_in_sync", "1 if a target holds the CA bundles that it asks for, else 0.", objectLabels...)
	publishedInSync    = describe("certlet_published_in_sync", "1 if a ConfigMap holds the roots that a cluster issuer publishes there, else 0.", "issuer", "namespace", "name")
	workloadInSync     = describe("certlet_workload_in_sync", "1 if all pods of a workload that asks for restarts have its present TLS material, else 0.", objectLabels...)
	restarts           = describe("certlet_workload_restarts_total", "Rollouts of a workload that this process has started.", objectLabels...)
)

// collectOwn reports what cert-manager has no metric for.
func (c *collector) collectOwn(ctx context.Context, p page, standalone bool) error {
	p.flag(standaloneMode, standalone)
	for _, state := range c.Targets() {
		labels := []string{string(state.Key.Kind), state.Key.Namespace, state.Key.Name}
		p.flag(targetInSync, state.InSync, labels...)
		p.instant(bundleExpiry, state.Expiry, labels...)
	}
	for _, state := range c.Published() {
		p.flag(publishedInSync, state.InSync, state.Issuer, state.Key.Namespace, state.Key.Name)
	}
	if c.Workloads != nil {
		for _, state := range c.Workloads() {
			labels := []string{string(state.Kind), state.Key.Namespace, state.Key.Name}
			p.flag(workloadInSync, state.InSync, labels...)
			p.counter(restarts, float64(state.Restarts), labels...)
		}
	}
	for key, end := range c.CAEnds.all() {
		kind := cmapi.IssuerKind
		if key.Namespace == "" {
			kind = cmapi.ClusterIssuerKind
		}
		p.instant(caExpiry, end, kind, key.Namespace, key.Name)
	}

	var namespaced certletv1.CertletIssuerList
	var clusterWide certletv1.CertletClusterIssuerList
	var imports certletv1.CertificateImportList
	err := errors.Join(
		c.Cluster.List(ctx, &namespaced, client.UnsafeDisableDeepCopy),
		c.Cluster.List(ctx, &clusterWide, client.UnsafeDisableDeepCopy),
		c.Cluster.List(ctx, &imports, client.UnsafeDisableDeepCopy))
	for _, issuer := range namespaced.Items {
		p.certletIssuer(issuer.Status, certletv1.IssuerKind, issuer.Namespace, issuer.Name)
	}
	for _, issuer := range clusterWide.Items {
		p.certletIssuer(issuer.Status, certletv1.ClusterIssuerKind, "", issuer.Name)
	}
	for _, imp := range imports.Items {
		p.rotationIn(imp.Status.Conditions, certletv1.CertificateImportKind, imp.Namespace, imp.Name)
	}
	return err
}

func (p page) certletIssuer(status certletv1.IssuerStatus, labels ...string) {
	p.flag(certletIssuerReady, meta.IsStatusConditionTrue(status.Conditions, certletv1.ConditionReady), labels...)
	p.flag(rotating, meta.IsStatusConditionTrue(status.Conditions, certletv1.ConditionRotating), labels...)
	p.rotationIn(status.Conditions, labels...)
	p.flag(caExpiring, meta.IsStatusConditionTrue(status.Conditions, certletv1.ConditionCAExpiring), labels...)
	p.flag(caUnusable, meta.IsStatusConditionFalse(status.Conditions, certletv1.ConditionCAUsable), labels...)
	if status.CA != nil {
		p.instant(caExpiry, status.CA.NotAfter.Time, labels...)
		return
	}
	for _, root := range status.Roots {
		if root.State == certletv1.RootSigning {
			// One at most, whatever a status says: a repeated series fails the scrape.
			p.instant(caExpiry, root.NotAfter.Time, labels...)
			return
		}
	}
}
