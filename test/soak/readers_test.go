//go:build soak

package soak

import (
	"fmt"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// These features are about the objects that certlet writes roots into.

// publishedName is that of the ConfigMap which every namespace gets.
const publishedName = "published-roots"

// guardedTargets has a target of each kind, which a deploy tool keeps syncing without its
// caBundle. Meanwhile their self-signed certificate is renewed when it is due.
func guardedTargets(f *feature) round {
	f.issue("server", f.createIssuer(cmapi.IssuerKind, "self", "selfSigned: {}"), func(crt *cmapi.Certificate) {
		for _, kind := range harness.TargetKinds {
			crt.Spec.DNSNames = append(crt.Spec.DNSNames, f.dnsName(strings.ToLower(kind)))
		}
	})
	var targets []harness.Target
	for _, kind := range harness.TargetKinds {
		_, target := f.callWebhook(kind, strings.ToLower(kind), "server", f.injectFrom("server"))
		targets = append(targets, target)
	}

	return func(n int) {
		sync := harness.WipingSyncs[n%len(harness.WipingSyncs)]
		for _, target := range targets {
			f.whileUp(func() { harness.Must(f.t, sync.Write(f.Cluster, target.Render(f.t, sync.CABundle))) })
		}
	}
}

// frontends are an Ingress, a Gateway and a ListenerSet, each with a host and a Secret named after its kind.
func frontends(annotations string) string {
	listener := func(name string) string {
		return fmt.Sprintf("{name: https, protocol: HTTPS, port: 443, hostname: %s.$NAMESPACE.svc, tls: {certificateRefs: [{name: %[1]s}]}}", name)
	}
	return fmt.Sprintf(`
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {%[1]s}}
spec: {defaultBackend: {service: {name: shop, port: {number: 80}}}, tls: [{secretName: ingress, hosts: [ingress.$NAMESPACE.svc]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, annotations: {%[1]s}}
spec: {gatewayClassName: none, allowedListeners: {namespaces: {from: Same}}, listeners: [%[2]s]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: team, annotations: {%[1]s}}
spec: {parentRef: {name: edge}, listeners: [%[3]s]}
`, annotations, listener("gateway"), listener("listenerset"))
}

var frontendSecrets = []string{"ingress", "gateway", "listenerset"}

// askingFor is the annotations of a frontend that wants certificates from a CertletClusterIssuer.
func askingFor(issuer string) string {
	return fmt.Sprintf("cert-manager.io/issuer: %s, cert-manager.io/issuer-kind: CertletClusterIssuer, cert-manager.io/issuer-group: certlet.dev, "+
		"cert-manager.io/private-key-algorithm: ECDSA, cert-manager.io/duration: %s, cert-manager.io/renew-before: %s", issuer, life, renewBefore)
}

// publishedRoots has a cluster issuer whose clients get their roots from the ConfigMap that it publishes.
func publishedRoots(f *feature) round {
	issuer := f.createOwnIssuer(certletv1.ClusterIssuerKind, "root: {duration: 2h}, publish: {configMap: "+publishedName+", pkcs12: true}")
	roots := f.MountConfigMap(f.t, "default", publishedName, lag)
	f.Apply(f.t, f.namespace, frontends(askingFor(issuer.Name)))
	for _, secret := range frontendSecrets {
		f.callTrusting(secret, secret, roots)
	}
	peer := func(name string) harness.MountedPeer {
		f.issue(name, issuer, withKeystores)
		return harness.MountedPeer{Pair: f.MountSecret(f.t, f.namespace, name, lag), Roots: roots, Load: loadPKCS12("")}
	}
	f.callPeers("published truststore", peer("server"), peer("client"))

	return func(n int) { f.rotate(n%2 == 0, rootsIn(roots)) }
}
