// Command sample-operator is the server that the cluster tests run in pods: a webhook
// or, with --peer-address, one side of a pair in mutual TLS.
//
// Every request needs a full handshake, so no open connection can hide a TLS fault.
package main

import (
	"crypto/tls"
	"flag"
	"log"
	"net/http"
	"time"
)

func main() {
	var files mount
	var other peer
	flag.StringVar(&files.dir, "cert-dir", "/tls", "directory of tls.crt, tls.key and, for a peer, ca.crt")
	reload := flag.Bool("reload", true, "read the files for each handshake, not only at the start")
	flag.StringVar(&other.address, "peer-address", "", "HOST:PORT of the peer to call")
	flag.StringVar(&other.name, "peer-name", "", "DNS name that the peer must have as a server")
	flag.StringVar(&other.identity, "peer-identity", "", "DNS name or URI that the peer must have as a client")
	flag.Parse()
	mutual := other.address != ""
	files.withRoots = mutual

	first, err := files.read()
	if err != nil {
		log.Fatal(err)
	}
	current := files.read
	if !*reload {
		current = func() (*credentials, error) { return first, nil }
	}

	var busy traffic
	secure := newServer(":8443", webhook(current))
	secure.TLSConfig = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		busy.note()
		held, err := current()
		if err != nil {
			return nil, err
		}
		config := &tls.Config{Certificates: []tls.Certificate{held.pair}, SessionTicketsDisabled: true}
		if mutual {
			config.ClientAuth, config.ClientCAs, config.VerifyConnection = tls.RequireAndVerifyClientCert, held.roots, other.recognize
		}
		return config, nil
	}}
	servers := []*http.Server{secure}
	if mutual {
		secure.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
		// First, so that it listens by the time that the readiness probe finds the other port open.
		servers = []*http.Server{newServer(":8080", other.console(current, &busy)), secure}
	}
	if err := serve(&busy, servers...); err != nil {
		log.Fatal(err)
	}
}

func newServer(address string, handler http.Handler) *http.Server {
	server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.SetKeepAlivesEnabled(false)
	return server
}
