//go:build cluster

package cluster

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// A peer is the sample operator's pods as one side of a pair in mutual TLS. The test
// reaches their console through the API server's proxy.
type peer struct{ workload }

// A pair is two peers in different namespaces. Each is the other's client and server.
type pair [2]peer

// startSecretPair starts peers that each get a Secret by an annotation on their Service.
func startSecretPair(t *testing.T, ca issuer, traits ...trait) pair {
	t.Helper()
	return startPair(t, peer.dnsName, map[string]string{
		certletv1.ServingSecretAnnotation: "tls",
		certletv1.IssuerAnnotation:        ca.reference(),
		"cert-manager.io/usages":          "digital signature, server auth, client auth",
	}, traits)
}

// startPodCertificatePair starts peers that mount only a pod certificate and the trust bundle.
func startPodCertificatePair(t *testing.T, ca issuer, traits ...trait) pair {
	t.Helper()
	return startPair(t, peer.spiffeID, nil, append(traits, withPodCertificate(ca), withTrustBundle(ca)))
}

// startPair starts peers that accept only each other's identity as a client.
func startPair(t *testing.T, identity func(peer) string, serviceAnnotations map[string]string, traits []trait) (p pair) {
	t.Helper()
	var services [2]*corev1.Service
	var deployments [2]*appsv1.Deployment
	for side := range p {
		p[side] = peer{workload{newNamespace(t), "peer"}}
		services[side], deployments[side] = loadServer(t, "peer.yaml", p[side].namespace, traits...)
		services[side].Annotations = serviceAnnotations
		cluster.Create(t, services[side])
	}
	for side, deployment := range deployments {
		other := 1 - side
		// By address, so that the cluster needs no DNS.
		container(deployment).Args = append(container(deployment).Args,
			"--peer-address="+net.JoinHostPort(services[other].Spec.ClusterIP, "443"),
			"--peer-name="+p[other].dnsName(), "--peer-identity="+identity(p[other]))
		cluster.Create(t, deployment)
	}
	for _, side := range p {
		awaitRollout(t, side.namespace, side.name)
	}
	for _, r := range p.routes() {
		harness.Eventually(t, "the first call from "+r.name, r.call)
	}
	return p
}

func (p peer) dnsName() string { return p.name + "." + p.namespace + ".svc" }

func (p peer) spiffeID() string { return "spiffe://cluster.local/ns/" + p.namespace + "/sa/default" }

func (p pair) routes() []route {
	return []route{
		{p[0].namespace + " to " + p[1].namespace, p[0].call},
		{p[1].namespace + " to " + p[0].namespace, p[1].call},
	}
}

// call has any one of the pods call the other peer. It is a POST, which no client retries.
func (p peer) call() error {
	answer, err := core.Post().Namespace(p.namespace).Resource("services").Name(p.name + ":console").
		SubResource("proxy").Suffix("call").MaxRetries(0).DoRaw(context.Background())
	if err != nil {
		return fmt.Errorf("%s: %w", answer, err)
	}
	return nil
}

// loaded asks each pod, the oldest first, which certificates of a file it has in use.
func (p peer) loaded(t *testing.T, file string) (byPod [][]*x509.Certificate) {
	t.Helper()
	harness.Eventually(t, "every pod of "+p.String()+" to answer", func() error {
		byPod = nil
		pods, err := p.pods()
		if err != nil {
			return err
		}
		for _, pod := range pods {
			answer, err := core.Get().Namespace(p.namespace).Resource("pods").Name(pod.Name + ":8080").
				SubResource("proxy").Suffix(file).DoRaw(t.Context())
			if err != nil {
				return fmt.Errorf("%s: %w", pod.Name, err)
			}
			byPod = append(byPod, harness.Roots(t, answer))
		}
		return nil
	})
	return byPod
}

// trusting counts the pods that trust root, those that are terminating included.
func (p pair) trusting(t *testing.T, root *x509.Certificate) (pods int) {
	t.Helper()
	for _, roots := range slices.Concat(p[0].loaded(t, "ca.crt"), p[1].loaded(t, "ca.crt")) {
		if slices.ContainsFunc(roots, root.Equal) {
			pods++
		}
	}
	return pods
}

// awaitDistrust waits until no pod trusts root.
func (p pair) awaitDistrust(t *testing.T, root *x509.Certificate) {
	t.Helper()
	harness.Eventually(t, "the pods to drop the old root", func() error {
		if pods := p.trusting(t, root); pods > 0 {
			return fmt.Errorf("%d trust it", pods)
		}
		return nil
	})
}

// presenting counts the pods whose certificate is under root.
func (p pair) presenting(t *testing.T, root *x509.Certificate) (pods int) {
	t.Helper()
	for _, chain := range slices.Concat(p[0].loaded(t, "tls.crt"), p[1].loaded(t, "tls.crt")) {
		if chain[0].CheckSignatureFrom(root) == nil {
			pods++
		}
	}
	return pods
}

func (p pair) wantRollouts(t *testing.T, count int) {
	t.Helper()
	for _, side := range p {
		side.wantRollouts(t, count)
	}
}
