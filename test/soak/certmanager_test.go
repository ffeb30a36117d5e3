//go:build soak

package soak

import (
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"

	"github.com/certlet/certlet/test/harness"
)

// These features use cert-manager's issuers.

// createIssuer creates an Issuer or ClusterIssuer. spec is the inside of a flow mapping.
func (f *feature) createIssuer(kind, name, spec string) cmmeta.IssuerReference {
	f.t.Helper()
	f.Apply(f.t, f.namespace, fmt.Sprintf("{apiVersion: cert-manager.io/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec))
	return issuerRef(kind, name)
}

func asCA(crt *cmapi.Certificate) {
	crt.Spec.IsCA, crt.Spec.CommonName, crt.Spec.DNSNames = true, crt.Name, nil
	crt.Spec.Duration, crt.Spec.RenewBefore = nil, nil
}

// selfSigned has a certificate that is renewed by hand with a distrust, and then when it is due.
func selfSigned(f *feature) round {
	f.issue("server", f.createIssuer(cmapi.IssuerKind, "self", "selfSigned: {}"))
	f.callWebhook(validating, "server", "server", f.injectFrom("server"))
	f.Apply(f.t, f.namespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: roots, annotations: {certlet.dev/inject: server}}}")
	roots := f.MountConfigMap(f.t, f.namespace, "roots", lag)
	f.callTrusting("injected ConfigMap", "server", roots)

	return func(n int) {
		if n%2 == 1 {
			f.awaitRenewal(f.namespace, "server")
			return
		}
		old := f.rootOf("server")
		f.follow("renew", "server", "-n", f.namespace, "--distrust")
		f.awaitDropped(old, rootsIn(roots))
	}
}

// caChain has a root and an intermediate, which are renewed in turn, above leaves with keystores.
func caChain(f *feature) round {
	f.issue("root", f.createIssuer(cmapi.IssuerKind, "self", "selfSigned: {}"), asCA)
	f.issue("middle", f.createIssuer(cmapi.IssuerKind, "root", "ca: {secretName: root}"), asCA)
	bundle := f.serveUnder(f.createIssuer(cmapi.IssuerKind, "middle", "ca: {secretName: middle}"), withKeystores)
	server, client := f.MountPeer(f.t, f.namespace, "server", lag), f.MountPeer(f.t, f.namespace, "client", lag)
	server.Load, client.Load = loadPKCS12(password), loadJKS
	f.callPeers("keystores", server, client)

	return func(n int) {
		if n%2 == 1 {
			f.follow("renew", "middle", "-n", f.namespace)
			return
		}
		old := f.rootOf("server")
		f.follow("renew", "root", "-n", f.namespace, "--distrust")
		f.awaitDropped(old, bundle)
	}
}

// clusterIssuer has a CA that nobody touches: it is renewed when it is due. Its leaves have a
// literalSubject, so that each is issued through a CertificateRequest.
func clusterIssuer(f *feature) round {
	const caNamespace = "cert-manager"
	f.issue(f.namespace, f.createIssuer(cmapi.ClusterIssuerKind, f.namespace+"-self", "selfSigned: {}"), func(crt *cmapi.Certificate) {
		crt.Namespace, crt.Spec.IsCA, crt.Spec.CommonName = caNamespace, true, crt.Name
		crt.Spec.RenewBefore.Duration = life - 90*time.Second
	})
	f.serveUnder(f.createIssuer(cmapi.ClusterIssuerKind, f.namespace, "ca: {secretName: $NAMESPACE}"), func(crt *cmapi.Certificate) {
		crt.Spec.LiteralSubject = "CN=" + crt.Name
	})
	return func(int) { f.awaitRenewal(caNamespace, f.namespace) }
}

// swappedCA has a CA Secret that is replaced by hand, shortly before its CA expires.
func swappedCA(f *feature) round {
	f.CreateCAIssuer(f.t, f.namespace, harness.NewCA(f.t, "first", briefLife))
	f.serveUnder(issuerRef(cmapi.IssuerKind, harness.IssuerName))

	return func(n int) {
		next := harness.NewCA(f.t, fmt.Sprint("swapped ", n), briefLife)
		f.whileUp(func() { f.ReplaceCA(f.t, f.namespace, next) })
		f.awaitUnder(next.CertPEM, "server", "client")
	}
}
