//go:build gateway

package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/test/harness"
)

// traefik is Traefik Proxy as the cluster's gateway, with one port on loopback.
type traefik struct {
	*harness.Process
	address string
}

func startTraefik(t *testing.T, cluster *harness.Cluster) traefik {
	address := harness.FreeAddress(t)
	process := harness.StartProcess(t, cluster.Command(harness.Tool(t, "traefik"),
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--log.level=INFO",
		"--entryPoints.secure.address="+address, "--providers.kubernetesGateway=true", "--providers.providersThrottleDuration=100ms",
		// No endpoint may have a loopback address, but the harness's cluster IPs do.
		"--providers.kubernetesGateway.nativeLBByDefault=true",
	), filepath.Join(cluster.Dir, "traefik.log"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("Traefik's log:\n%s", process.Log())
		}
	})
	cluster.Apply(t, "", `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}`)
	return traefik{process, address}
}

// get makes one request for shop.example.com with a full handshake, and returns the gateway's
// certificate. It fails unless the backend has answered.
func (g traefik) get(roots *x509.CertPool) (*x509.Certificate, error) {
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "shop.example.com"}}
	request, err := http.NewRequest(http.MethodGet, "https://"+g.address, nil)
	if err != nil {
		return nil, err
	}
	request.Host = "shop.example.com"
	response, err := (&http.Client{Transport: transport, Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusTeapot {
		body, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("the gateway answered %s: %s", response.Status, body)
	}
	return response.TLS.PeerCertificates[0], nil
}

// startBackend serves a Secret at the Service's address, as its pod would. Each request takes
// a full handshake, so a gateway that lacks the root fails at once.
func startBackend(t *testing.T, service *corev1.Service, keyPair func() (*tls.Certificate, error)) {
	listener, err := net.Listen("tcp", net.JoinHostPort(service.Spec.ClusterIP, fmt.Sprint(service.Spec.Ports[0].Port)))
	harness.Must(t, err)
	server := &httptest.Server{
		Listener: tls.NewListener(listener, &tls.Config{
			SessionTicketsDisabled: true, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return keyPair() },
		}),
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })},
	}
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	t.Cleanup(server.Close)
}

// documented returns the manifests of docs/guides/gateway.md, with ports that this test may use.
func documented(t *testing.T, gatewayAddress, backendAddress string) string {
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "guides", "gateway.md"))
	harness.Must(t, err)
	var blocks []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, block[1])
	}
	_, gatewayPort, _ := strings.Cut(gatewayAddress, ":")
	_, backendPort, _ := strings.Cut(backendAddress, ":")
	return strings.NewReplacer("port: 443", "port: "+gatewayPort, "port: 8443", "port: "+backendPort).Replace(strings.Join(blocks, "---\n"))
}

func TestTraefik(t *testing.T) {
	t.Parallel()
	const namespace = "shop"
	cluster := harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--trust-settle=3s"}})
	cluster.InstallGatewayAPI(t, "*")
	proxy := startTraefik(t, cluster)

	company, roots := harness.NewCA(t, "company", 365*24*time.Hour), x509.NewCertPool()
	roots.AddCert(company.Certificate)
	cluster.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	cluster.CreateCAIssuer(t, namespace, company)
	cluster.Apply(t, namespace, strings.ReplaceAll(documented(t, proxy.address, harness.FreeAddress(t)), "company-ca", harness.IssuerName))
	backend := cluster.MountSecret(t, namespace, "till-tls", 0)
	startBackend(t, harness.Get[corev1.Service](t, cluster, namespace, "till"), backend.KeyPair)

	call := func() error {
		_, err := proxy.get(roots)
		return err
	}
	awaitServed := func(t *testing.T, secret *corev1.Secret) {
		proxy.Await(t, "Traefik to serve the Secret's certificate", func() error {
			served, err := proxy.get(roots)
			if err == nil && !served.Equal(harness.Leaf(t, secret)) {
				err = fmt.Errorf("it serves serial %x", served.SerialNumber)
			}
			return err
		})
	}
	secret := awaitControlled(t, cluster, namespace, "shop-tls", "Gateway")
	awaitServed(t, secret)

	t.Run("serves each renewal", func(t *testing.T) {
		calls := harness.KeepCalling(t, 10*time.Millisecond, call)
		for range 3 {
			secret = renew(t, cluster, secret)
			awaitServed(t, secret)
			calls.WaitCalls(t, 10)
		}
		calls.WantNoFailures(t)
	})

	t.Run("trusts the backend through a rotation of its CA", func(t *testing.T) {
		awaitRoots := func(count int) {
			harness.Await(t, cluster, namespace, "till-ca", func(bundle *corev1.ConfigMap) error {
				if got := len(harness.Roots(t, []byte(bundle.Data["ca.crt"]))); got != count {
					return fmt.Errorf("it has %d roots, want %d", got, count)
				}
				return nil
			})
		}
		old := cluster.WaitReady(t, namespace, "till-tls")
		calls := harness.KeepCalling(t, 10*time.Millisecond, call)
		cluster.CLI(t, "rotate", "default", "--distrust").Must(t)
		awaitRoots(2)
		awaitRoots(1)
		calls.WaitCalls(t, 10)
		calls.WantNoFailures(t)

		// This shows that Traefik checks the backend at all, and that it has dropped the old root.
		cluster.Certlet.Kill()
		harness.Update(t, cluster, namespace, "till-tls", func(secret *corev1.Secret) { secret.Data = old.Data })
		harness.Eventually(t, "Traefik to refuse a backend under the distrusted root", func() error {
			if err := call(); err == nil || !strings.Contains(err.Error(), "the gateway answered 50") {
				return fmt.Errorf("the call ended with %w", err)
			}
			return nil
		})
	})
}
