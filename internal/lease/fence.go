package lease

import (
	"context"
	"net/http"

	"k8s.io/client-go/rest"
)

// fence holds each request that can change the cluster until awaitTurn returns. It is
// the lowest layer of every client, so no controller, library or retry can go round it.
//
// A write waits and does not fail: after a renewal that was only slow it goes ahead, and
// its controller has no error to log or to put in a status. If the Lease is lost, the
// controllers are stopped and the write ends with its context.
//
// A write that has already passed when the process is paused cannot be called back.
// The resource version that it names is what keeps it from undoing a successor's.
type fence struct {
	next      http.RoundTripper
	awaitTurn func(context.Context) error
}

func fenced(config *rest.Config, awaitTurn func(context.Context) error) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fence{next, awaitTurn} })
	return config
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := f.awaitTurn(request.Context()); err != nil {
			if request.Body != nil {
				_ = request.Body.Close() // as a RoundTripper must
			}
			return nil, err
		}
	}
	return f.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport, as to close its idle connections.
func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }
