// Command till is the client of docs/guides/mutual-tls.md. It calls a server once a
// second, each time on a new connection, and logs the outcome.
package main

import (
	"crypto/tls"
	"flag"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/certlet/certlet/docs/examples/tlsdir"
)

func main() {
	address := flag.String("address", "", "the server's host name or IP address")
	name := flag.String("server-name", "", "the DNS name that the server's certificate must have")
	flag.Parse()
	for range time.Tick(time.Second) {
		if answer, err := call(*address, *name); err != nil {
			log.Printf("failed: %v", err)
		} else {
			log.Printf("ok: %s", answer)
		}
	}
}

func call(address, name string) ([]byte, error) {
	pair, err := tlsdir.KeyPair("/tls")
	if err != nil {
		return nil, err
	}
	roots, err := tlsdir.Roots("/tls")
	if err != nil {
		return nil, err
	}
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{ServerName: name, RootCAs: roots, Certificates: []tls.Certificate{*pair}},
	}}
	response, err := client.Get("https://" + address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(response.Body)
}
