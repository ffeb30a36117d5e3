package main

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// A peer is the other side of a pair in mutual TLS.
type peer struct{ address, name, identity string }

// recognize refuses a client that has a certificate from the right CA but is not the peer.
func (p peer) recognize(state tls.ConnectionState) error {
	leaf := state.PeerCertificates[0]
	if slices.Contains(leaf.DNSNames, p.identity) || slices.ContainsFunc(leaf.URIs, func(uri *url.URL) bool { return uri.String() == p.identity }) {
		return nil
	}
	return fmt.Errorf("the client is %v %v, want %s", leaf.DNSNames, leaf.URIs, p.identity)
}

// call makes one request on a new connection. In TLS 1.3 only the answer shows that the
// server has accepted the client.
func (p peer) call(held *credentials) error {
	client := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{ServerName: p.name, RootCAs: held.roots, Certificates: []tls.Certificate{held.pair}},
	}}
	response, err := client.Get("https://" + p.address)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusNoContent {
		err = fmt.Errorf("%s answered %s", p.name, response.Status)
	}
	_ = response.Body.Close() // it is empty
	return err
}

// console lets a test, over plain HTTP, have this pod call its peer, and see which
// certificates it has loaded. The outcome of each call goes straight back to the test,
// so no count is lost with a pod.
func (p peer) console(current source, busy *traffic) http.Handler {
	routes := http.NewServeMux()
	route := func(pattern string, answer func(*credentials) ([]byte, error)) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			var body []byte
			held, err := current()
			if err == nil {
				body, err = answer(held)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadGateway)
				return
			}
			_, _ = w.Write(body) // the test reports a broken connection
		})
	}
	route("POST /call", func(held *credentials) ([]byte, error) {
		busy.note()
		return nil, p.call(held)
	})
	route("GET /ca.crt", func(held *credentials) ([]byte, error) { return held.rootsPEM, nil })
	route("GET /tls.crt", func(held *credentials) ([]byte, error) {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: held.pair.Leaf.Raw}), nil
	})
	return routes
}
