package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/harness"
)

const (
	clusterSigner = "certletclusterissuers.certlet.dev/"
	defaultSigner = clusterSigner + "default"
)

func trustBundleName(issuer string) string {
	return "certletclusterissuers.certlet.dev:" + issuer + ":roots"
}

// trustBundle waits for a cluster issuer's ClusterTrustBundle.
func trustBundle(t *testing.T, cluster *harness.Cluster, issuer string) []byte {
	t.Helper()
	return []byte(harness.Await[certificatesv1.ClusterTrustBundle](t, cluster, "", trustBundleName(issuer), nil).Spec.TrustBundle)
}

func spiffeID(namespace, account string) string {
	return "spiffe://cluster.local/ns/" + namespace + "/sa/" + account
}

// mutualHandshake has two peers that trust bundle verify each other.
func mutualHandshake(server, client tls.Certificate, serverName string, bundle []byte) error {
	roots, err := harness.ParseCertificates(bundle)
	if err != nil {
		return err
	}
	return harness.MutualHandshake(harness.Peer{Pair: server, Roots: roots}, harness.Peer{Pair: client, Roots: roots}, serverName)
}

func wantPodNames(t *testing.T, leaf *x509.Certificate, want ...string) {
	t.Helper()
	if got := pki.Names(leaf); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the certificate names %q, want %q", got, want)
	}
}

func wantDenied(t *testing.T, request *harness.PodRequest, reason string, parts ...string) {
	t.Helper()
	outcome := request.Outcome(t)
	if outcome.Type != "Denied" || outcome.Reason != reason || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(outcome.Message, part) }) {
		t.Errorf("the request is %s for %s: %s\nwant Denied for %s, with %q", outcome.Type, outcome.Reason, outcome.Message, reason, parts)
	}
}

func TestPodCertificatesMakeMutualTLS(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	shop, billing := cluster.Namespace(t), cluster.Namespace(t)
	cluster.Apply(t, shop, "{apiVersion: v1, kind: Service, metadata: {name: db, annotations: {certlet.dev/serving-secret: db}}, spec: {clusterIP: None}}")
	asServingSecret := harness.Leaf(t, cluster.WaitReady(t, shop, "db")).DNSNames

	request := cluster.RequestFor(t, harness.Pod{Namespace: shop, Name: "db-0", Account: "db", SignerName: defaultSigner, Services: "db, later"})
	server, bundle := request.Issued(t), trustBundle(t, cluster, "default")
	wantPodNames(t, server.Leaf, append(asServingSecret, "later."+shop+".svc", "later."+shop+".svc.cluster.local", spiffeID(shop, "db"))...)
	if life, refresh := server.Leaf.NotAfter.Sub(server.Leaf.NotBefore), request.Status.BeginRefreshAt.Sub(server.Leaf.NotBefore); life != 24*time.Hour || refresh != 16*time.Hour {
		t.Errorf("it lasts %s and is refreshed after %s, want 24h and 16h", life, refresh)
	}

	for name, generate := range map[string]func() (crypto.Signer, error){
		"ed25519": func() (crypto.Signer, error) { _, key, err := ed25519.GenerateKey(rand.Reader); return key, err },
		"p384":    func() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P384(), rand.Reader) },
		"p521":    func() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P521(), rand.Reader) },
		"rsa3072": func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 3072) },
	} {
		key, err := generate()
		harness.Must(t, err)
		peer := cluster.RequestFor(t, harness.Pod{Namespace: billing, Name: name, SignerName: defaultSigner, Key: key, MaxExpirationSeconds: 3600}).Issued(t)
		wantPodNames(t, peer.Leaf, spiffeID(billing, "default"))
		if err := mutualHandshake(server, peer, "db-0.db."+shop+".svc", bundle); err != nil {
			t.Errorf("with a key of type %s: %v", name, err)
		}
	}

	harness.Must(t, cluster.CertletWrites(t).To("podcertificaterequests", shop, request.Name).AtMost(1))
	if lines := strings.Count(cluster.Certlet.Log(), pki.Serial(server.Leaf)); lines != 1 {
		t.Errorf("%d log lines have the certificate's serial number, want 1", lines)
	}
	cluster.Certlet.WantCause(t, "signed", server.Leaf, "cause Pod "+shop+"/db-0; via PodCertificateRequest "+shop+"/"+request.Name)
}

func TestPodGetsNobodyElsesNames(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	own, other := cluster.Namespace(t), cluster.Namespace(t)
	cluster.Apply(t, other, "{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: ca}}")
	othersSigner, othersID := "certletissuers.certlet.dev/"+other+".ca", spiffeID(other, "admin")
	ask := func(pod harness.Pod) *harness.PodRequest {
		pod.Namespace, pod.Name = own, "pod"
		return cluster.RequestFor(t, pod)
	}

	t.Run("by the list of Services", func(t *testing.T) {
		for _, name := range []string{"web." + other, "web." + other + ".svc", "*", "*.web", other + "/web", "Web"} {
			wantDenied(t, ask(harness.Pod{SignerName: defaultSigner, Services: "web," + name}), "InvalidUnverifiedUserAnnotations", fmt.Sprintf("%q", name), "not the name of a Service")
		}
	})
	t.Run("by another annotation", func(t *testing.T) {
		wantDenied(t, ask(harness.Pod{SignerName: defaultSigner, Annotations: map[string]string{"certlet.dev/uri": othersID}}),
			"InvalidUnverifiedUserAnnotations", `"certlet.dev/uri"`, "knows only certlet.dev/services")
	})
	t.Run("by the signer's name", func(t *testing.T) {
		cluster.RequestFor(t, harness.Pod{Namespace: other, Name: "pod", SignerName: othersSigner}).Issued(t)
		wantDenied(t, ask(harness.Pod{SignerName: othersSigner}), "InvalidSignerName", othersSigner, "signs only there")
		wantDenied(t, ask(harness.Pod{SignerName: "certletissuers.certlet.dev/ca"}), "InvalidSignerName", "certletissuers.certlet.dev/"+own+".NAME")
	})
	t.Run("by the stub", func(t *testing.T) {
		uri, err := url.Parse(othersID)
		harness.Must(t, err)
		stub := x509.CertificateRequest{Subject: pkix.Name{CommonName: "admin"}, DNSNames: []string{"web." + other + ".svc"}, URIs: []*url.URL{uri}}
		wantPodNames(t, ask(harness.Pod{SignerName: defaultSigner, Stub: stub}).Issued(t).Leaf, spiffeID(own, "default"))
	})
	t.Run("by a Certificate", func(t *testing.T) {
		for name, id := range map[string]string{"other": othersID, "neighbour": spiffeID(own, "admin")} {
			crt := serviceCertificate(own, name, defaultIssuerRef)
			crt.Spec.URIs = []string{id}
			cluster.Create(t, crt)
			harness.Await(t, cluster, own, name, func(crt *cmapi.Certificate) error {
				if text := fmt.Sprint(crt.Status.Conditions); !strings.Contains(text, fmt.Sprintf("the URI %q is not allowed", id)) {
					return errors.New(text)
				}
				return nil
			})
		}
	})
}

func TestPodCertificateUnderAllow(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, `
apiVersion: certlet.dev/v1
kind: CertletIssuer
metadata: {name: strict}
spec:
  allow:
    dnsNames: ["web.{namespace}.svc", "web.{namespace}.svc.cluster.local"]
    uris: ["spiffe://cluster.local/ns/{namespace}/sa/web"]
`)
	ask := func(account, services string) *harness.PodRequest {
		return cluster.RequestFor(t, harness.Pod{Namespace: namespace, Name: "pod", SignerName: "certletissuers.certlet.dev/" + namespace + ".strict", Account: account, Services: services})
	}
	web := "web." + namespace + ".svc"
	wantPodNames(t, ask("web", "web").Issued(t).Leaf, web, web+".cluster.local", spiffeID(namespace, "web"))
	wantPodNames(t, ask("job", "web").Issued(t).Leaf, web, web+".cluster.local")
	wantDenied(t, ask("web", "web,db"), "Refused", `"db.`+namespace+`.svc"`, "allow.dnsNames")
	wantDenied(t, ask("job", ""), "Refused", "no name", spiffeID(namespace, "job"), "allow.uris")
}

func TestPodRequestOutlastsAPassingFault(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	signerOf := func(issuer string) string { return "certletissuers.certlet.dev/" + namespace + "." + issuer }
	foreign := cluster.RequestFor(t, harness.Pod{Namespace: namespace, Name: "foreign", SignerName: "example.com/signer"})
	cluster.RestoreCA(t, namespace, "brief", harness.NewCA(t, "old", 50*time.Minute))
	cluster.Apply(t, namespace, "{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: brief}, spec: {root: {duration: 4h}}}")
	absent := cluster.RequestFor(t, harness.Pod{Namespace: namespace, Name: "absent", SignerName: signerOf("late")})
	brief := cluster.RequestFor(t, harness.Pod{Namespace: namespace, Name: "brief", SignerName: signerOf("brief")})

	if event := cluster.WaitEvent(t, "Pod", namespace, "absent", "Warning PodCertificatePending", `CertletIssuer "late" does not exist`); event.InvolvedObject.UID != absent.Spec.PodUID {
		t.Errorf("the Warning is about UID %q, so kubectl describe would not show it with the pod", event.InvolvedObject.UID)
	}
	cluster.Apply(t, namespace, "{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: late}}")
	absent.Issued(t)

	cluster.WaitEvent(t, "Pod", namespace, "brief", "Warning PodCertificatePending", "must last an hour")
	issuer := harness.Update(t, cluster, namespace, "brief", func(issuer *certletv1.CertletIssuer) { issuer.Spec.Overlap = &metav1.Duration{} })
	leaf := brief.Issued(t).Leaf
	harness.Await(t, cluster, namespace, issuer.Name, func(issuer *certletv1.CertletIssuer) error {
		if end := issuer.Status.Roots[0].NotAfter; !end.Time.Equal(leaf.NotAfter) {
			return fmt.Errorf("the signing root ends at %s, and the pod's certificate at %s", end, leaf.NotAfter)
		}
		return nil
	})

	harness.Must(t, cluster.CertletWrites(t).To("podcertificaterequests", namespace, foreign.Name).AtMost(0))
}

func TestPluginSignsForAWebhookWithAPodCertificate(t *testing.T) {
	t.Parallel()
	cluster := pluginCluster(t)
	namespace := cluster.Namespace(t)
	webhook := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "volume"})
	webhook.Register(t, map[string]string{certletv1.InjectAnnotation: "CertletClusterIssuer/default"})
	files := cluster.RequestFor(t, harness.Pod{Namespace: namespace, Name: "webhook", SignerName: defaultSigner, Services: webhook.Service}).Files(t)
	cluster.Create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "volume"}, Data: files})
	harness.Eventually(t, "an admission call", webhook.Call)
	harness.Must(t, harness.Verify(files[corev1.TLSCertKey], trustBundle(t, cluster, "default"), webhook.DNSName()))
}
