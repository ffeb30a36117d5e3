package manager

import (
	"fmt"
	"net"
	"net/http"
	"time"
)

// serveProbes serves the kubelet's probes. It runs outside the manager, so that the pod
// stays live while awaitAPIServer waits with the manager stopped. A standby is ready
// too, or no rolling update could finish.
func serveProbes(address string, ready <-chan struct{}) (stop func(), err error) {
	if address == off || address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--health-probe-bind-address: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-ready:
		default:
			http.Error(w, "certlet has yet to read the cluster", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // if it fails, so do the probes
	return func() { _ = server.Close() }, nil
}
