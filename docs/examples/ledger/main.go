// Command ledger is the server of docs/guides/mutual-tls.md. Its arguments are the
// DNS names and URIs of the clients that it accepts.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/certlet/certlet/docs/examples/tlsdir"
)

func main() {
	accepted := os.Args[1:]
	server := &http.Server{
		Addr:              ":8443",
		Handler:           http.HandlerFunc(greet),
		ReadHeaderTimeout: 10 * time.Second,
		TLSConfig: &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return currentConfig(accepted) },
		},
	}
	log.Fatal(server.ListenAndServeTLS("", ""))
}

// currentConfig runs for each handshake. GetCertificate would not be enough, since the roots change too.
func currentConfig(accepted []string) (*tls.Config, error) {
	pair, err := tlsdir.KeyPair("/tls")
	if err != nil {
		return nil, err
	}
	roots, err := tlsdir.Roots("/tls")
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{*pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    roots,
		// Any namespace can get a certificate under these roots, so the client's name decides.
		VerifyConnection: func(state tls.ConnectionState) error {
			client := names(state.PeerCertificates[0])
			if !slices.ContainsFunc(client, func(name string) bool { return slices.Contains(accepted, name) }) {
				return fmt.Errorf("the client is %v, want one of %v", client, accepted)
			}
			return nil
		},
	}, nil
}

func names(certificate *x509.Certificate) []string {
	all := slices.Clone(certificate.DNSNames)
	for _, uri := range certificate.URIs {
		all = append(all, uri.String())
	}
	return all
}

func greet(w http.ResponseWriter, r *http.Request) {
	if _, err := fmt.Fprintf(w, "hello, %s", names(r.TLS.PeerCertificates[0])[0]); err != nil {
		log.Print(err)
	}
}
