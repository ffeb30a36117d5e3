package main

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// quietPeriod without a request shows that a pod has left its Service's routes.
const quietPeriod = 3 * time.Second

// traffic counts the requests that came through the Service, and so not the kubelet's probes.
type traffic struct{ requests atomic.Int64 }

func (t *traffic) note() { t.requests.Add(1) }

func (t *traffic) awaitQuiet() {
	for before := int64(-1); before != t.requests.Load(); time.Sleep(quietPeriod) {
		before = t.requests.Load()
	}
}

// serve opens the servers' ports in order, and runs them until the pod is deleted. SIGTERM
// comes before the routes to a pod are withdrawn, so they go on for as long as requests arrive.
func serve(busy *traffic, servers ...*http.Server) error {
	deleted := make(chan os.Signal, 1)
	signal.Notify(deleted, syscall.SIGTERM)
	failed := make(chan error, len(servers))
	for _, server := range servers {
		listener, err := net.Listen("tcp", server.Addr)
		if err != nil {
			return err
		}
		if server.TLSConfig == nil {
			go func() { failed <- server.Serve(listener) }()
		} else {
			go func() { failed <- server.ServeTLS(listener, "", "") }()
		}
	}
	select {
	case err := <-failed:
		return err
	case <-deleted:
	}
	busy.awaitQuiet()
	for _, server := range servers {
		if err := server.Shutdown(context.Background()); err != nil {
			return err
		}
	}
	return nil
}
