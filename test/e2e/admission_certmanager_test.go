package e2e

import (
	"net/http"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// After a hand-back cert-manager runs under the policies of a standalone install.
func TestPluginPoliciesLetCertManagerWork(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	applyStrictGuard(t, cluster)
	cluster.InstallCertManager(t)
	cluster.ApplyObjects(t, "", cluster.StrictPolicies(t, "policy/identity", "policy/validation")...)
	namespace := cluster.Namespace(t)
	harness.Eventually(t, "the policies to judge", func() error {
		return byPolicies.refused(cluster.Client.Create(t.Context(), manifest(t, "CertificateRequest", namespace, `request: aGk=`), client.DryRunAll))
	})
	cluster.Apply(t, namespace, `
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: self-signed}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: ca}
spec: {secretName: ca, isCA: true, commonName: ca, privateKey: {algorithm: ECDSA}, issuerRef: {name: self-signed, kind: ClusterIssuer}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: ca}
spec: {ca: {secretName: ca}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {cert-manager.io/issuer: ca, cert-manager.io/duration: 24h, cert-manager.io/private-key-algorithm: ECDSA}}
spec:
  defaultBackend: {service: {name: shop, port: {number: 80}}}
  tls: [{hosts: [shop.test], secretName: shop}]`)
	cluster.WaitReady(t, namespace, "shop")
	harness.Update(t, cluster, namespace, "ca", func(ca *cmapi.Certificate) { ca.Spec.CommonName = "renamed" })
	cluster.WaitReady(t, namespace, "ca")

	// A policy's denial is 403 or 422, and cert-manager would retry past a brief one.
	harness.Must(t, cluster.Writes(t).Where(func(w harness.Write) bool {
		return (w.User == harness.CertManagerUser || w.User == harness.CAInjectorUser) &&
			(w.Code == http.StatusForbidden || w.Code == http.StatusUnprocessableEntity)
	}).AtMost(0))
}
