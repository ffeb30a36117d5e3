//go:build clients

package clients

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

// A verdict is what one end of a connection made of it.
type verdict string

const (
	// accepted means that the handshake ended, and a line went each way.
	accepted verdict = "accepted"
	// rejected means that this end's own verification refused the other's certificate.
	rejected verdict = "rejected"
	// failed is anything else, such as an unreadable file or an alert from the other end.
	failed verdict = "failed"
)

type outcome struct {
	verdict verdict
	detail  string
}

// credentials are the paths of the files that one end reads. A keystore is both certificate and key.
type credentials struct{ certificate, key, trust string }

// A runtime is one TLS implementation. Both of its ends verify the other's certificate.
type runtime interface {
	// serve listens on loopback for one connection, whose end finish awaits. The port is
	// empty if the server could not start.
	serve(t *testing.T, files credentials) (port string, finish func() outcome)
	// connect calls a port on loopback, and expects a certificate for dnsName.
	connect(t *testing.T, files credentials, port, dnsName string) outcome
}

// A trustSource is a file that roots are read from.
type trustSource string

const (
	fromCACert    trustSource = "ca.crt"
	fromJKS       trustSource = "truststore.jks"
	fromPKCS12    trustSource = "truststore.p12"
	fromConfigMap trustSource = "ConfigMap"
	// fromConfigMapPKCS12 is the truststore of a published ConfigMap.
	fromConfigMapPKCS12 trustSource = "ConfigMap's truststore.p12"
)

// A peer is a runtime with the place that it takes its roots from. One that reads a
// PKCS#12 or JKS truststore takes its own certificate from the keystore of the same format.
type peer struct {
	name    string
	runtime runtime
	source  trustSource
}

func (p peer) String() string { return fmt.Sprintf("%s (%s)", p.name, p.source) }

// An end is a peer with the files that it has loaded.
type end struct {
	peer
	files credentials
}

type handshake struct {
	server, client end
	dnsName        string
}

type result struct{ server, client outcome }

// A lab makes handshakes, one at a time.
type lab struct {
	// secretPeers take their roots from the Secret, and configMapPeers from the ConfigMap.
	secretPeers, configMapPeers []peer
	// publishedPeer joins configMapPeers where the ConfigMap is a published one.
	publishedPeer peer
	// presenter shows its certificate whichever issuers the server asks for, so that the
	// server has one to reject. Java would show none.
	presenter peer

	mu      sync.Mutex
	results map[handshake]result
}

func newLab(t *testing.T) *lab {
	t.Helper()
	testdata := filepath.Join(harness.Root(), "test", "clients", "testdata")
	openSSL := newOpenSSL(t)
	// The options shorten the start, and leave the machine's cores to the cluster.
	java := startProgram(t, "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", filepath.Join(testdata, "Peer.java"))
	node := startProgram(t, "node", filepath.Join(testdata, "peer.mjs"))
	python := startProgram(t, "python3", "-I", filepath.Join(testdata, "peer.py"))
	readingPEM := func(source trustSource) []peer {
		return []peer{{"OpenSSL", openSSL, source}, {"Java", java, source}, {"Node", node, source}, {"Python", python, source}}
	}
	l := &lab{
		secretPeers:    append(readingPEM(fromCACert), peer{"Java", java, fromJKS}, peer{"Java", java, fromPKCS12}),
		configMapPeers: readingPEM(fromConfigMap),
		publishedPeer:  peer{"Java", java, fromConfigMapPKCS12},
		presenter:      peer{"Python", python, fromCACert},
		results:        map[handshake]result{},
	}
	t.Cleanup(func() { t.Logf("%d handshakes", len(l.results)) })
	return l
}

// run makes a handshake, unless the same peers have made it from the same files already.
func (l *lab) run(t *testing.T, h handshake) result {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	r, known := l.results[h]
	if known {
		return r
	}
	r.client = outcome{failed, "there is no server"}
	port, finish := h.server.runtime.serve(t, h.server.files)
	if port != "" {
		r.client = h.client.runtime.connect(t, h.client.files, port, h.dnsName)
	}
	r.server = finish()
	l.results[h] = r
	return r
}
