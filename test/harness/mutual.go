package harness

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
)

// A Peer is what one side of a mutual-TLS connection has loaded.
type Peer struct {
	Pair  tls.Certificate
	Roots []*x509.Certificate
}

// LoadPeer reads tls.crt and tls.key from one set of files, and ca.crt from another or the same.
func LoadPeer(pairFiles, rootFiles map[string][]byte) (Peer, error) {
	pair, pairErr := tls.X509KeyPair(pairFiles[corev1.TLSCertKey], pairFiles[corev1.TLSPrivateKeyKey])
	roots, rootsErr := ParseCertificates(rootFiles[cmmeta.TLSCAKey])
	return Peer{pair, roots}, errors.Join(pairErr, rootsErr)
}

func (p Peer) config(serverName string) *tls.Config {
	pool := x509.NewCertPool()
	for _, root := range p.Roots {
		pool.AddCert(root)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{p.Pair}, RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
		ServerName: serverName, SessionTicketsDisabled: true,
	}
}

// MutualHandshake connects two peers on loopback, and fails if either refuses the other.
func MutualHandshake(server, client Peer, serverName string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	served := make(chan error, 1)
	go func() {
		connection, err := listener.Accept()
		if err == nil {
			err = errors.Join(tls.Server(connection, server.config(serverName)).Handshake(), connection.Close())
		}
		served <- err
	}()
	connection, err := tls.Dial("tcp", listener.Addr().String(), client.config(serverName))
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	return <-served
}

// A MountedPeer is a pod that reloads its key pair and its roots, one of them late.
type MountedPeer struct {
	Pair, Roots *Mount
	// Load reads the files, as [LoadPeer] does those in PEM.
	Load func(pairFiles, rootFiles map[string][]byte) (Peer, error)
}

// MountPeer returns a peer that has both from one Secret.
func (c *Cluster) MountPeer(t T, namespace, secret string, lag time.Duration) MountedPeer {
	mount := c.MountSecret(t, namespace, secret, lag)
	return MountedPeer{Pair: mount, Roots: mount, Load: LoadPeer}
}

// ShakeHands makes two mutual handshakes, and returns the server's newer certificate. In the first
// each peer has its key pair at once and its roots late, which is the worst for Trust. In the
// second it is the other way round, which is the worst for Retire.
func ShakeHands(server, client MountedPeer, serverName string) (*x509.Certificate, error) {
	shake := func(pair, roots func(*Mount) map[string][]byte) (*x509.Certificate, error) {
		loadedServer, serverErr := server.Load(pair(server.Pair), roots(server.Roots))
		loadedClient, clientErr := client.Load(pair(client.Pair), roots(client.Roots))
		if err := errors.Join(serverErr, clientErr); err != nil {
			return nil, err
		}
		return loadedServer.Pair.Leaf, MutualHandshake(loadedServer, loadedClient, serverName)
	}
	served, rootsLate := shake((*Mount).Latest, (*Mount).Data)
	_, pairLate := shake((*Mount).Data, (*Mount).Latest)
	return served, errors.Join(rootsLate, pairLate)
}
