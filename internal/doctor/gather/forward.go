package gather

import (
	"context"
	"crypto/fips140"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// podTimeout bounds everything that is done to one pod, from the dial to the handshake.
const podTimeout = 10 * time.Second

// endpoint is a pod's port, and the name to ask it for.
type endpoint struct {
	pod  types.NamespacedName
	port int32
	host string
}

// handshake is what a pod answered: a chain, or why there was none.
type handshake struct {
	chain   []*x509.Certificate
	refusal string
}

// probe shakes hands with a pod through a port-forward. It sends no request, and opens no local
// port. An error means that the pod was not reached.
func probe(ctx context.Context, config *rest.Config, e endpoint) (handshake, error) {
	dialer, err := podDialer(config, e.pod)
	if err != nil {
		return handshake{}, err
	}
	return bounded(ctx, podTimeout, func(ctx context.Context) (handshake, error) {
		tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
		if err != nil {
			return handshake{}, err
		}
		context.AfterFunc(ctx, func() { _ = tunnel.Close() })
		return shakeHands(ctx, tunnel, e)
	})
}

// bounded gives up on work after timeout, which client-go's dialers cannot: they take no context.
// The context that work gets ends when bounded returns.
func bounded(ctx context.Context, timeout time.Duration, work func(context.Context) (handshake, error)) (handshake, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	var (
		answer handshake
		err    error
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		answer, err = work(ctx)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return handshake{}, context.Cause(ctx)
	}
	return answer, err
}

// podDialer tries WebSockets, which pass more proxies, and then SPDY, as kubectl does.
func podDialer(config *rest.Config, pod types.NamespacedName) (httpstream.Dialer, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	server.Path = "/" + server.Path
	url := server.JoinPath("api/v1/namespaces", pod.Namespace, "pods", pod.Name, "portforward")
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	fallback := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	if fips140.Enforced() {
		return fallback, nil // a WebSocket's opening handshake takes SHA-1, at which Go would panic
	}
	return portforward.NewFallbackDialerForStreaming(websocket, fallback, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

func shakeHands(ctx context.Context, tunnel httpstream.Connection, e endpoint) (handshake, error) {
	open := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(e.port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	complaints, err := open(corev1.StreamTypeError)
	if err != nil {
		return handshake{}, err
	}
	// The kubelet's error stream must be read as it comes, or it holds up the data stream.
	complaint := make(chan string, 1)
	go func() {
		const longest = 4096
		text, _ := io.ReadAll(io.LimitReader(complaints, longest))
		complaint <- string(text)
	}()
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return handshake{}, err
	}

	var answer handshake
	client := tls.Client(pipe(ctx, data), &tls.Config{
		ServerName: e.host,
		NextProtos: []string{"http/1.1"},
		// The chain is wanted most when it is bad; package doctor verifies it. It is taken
		// here because a server that demands a client certificate may end the handshake
		// right after.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			answer.chain = state.PeerCertificates
			return nil
		},
	})
	err = client.HandshakeContext(ctx)
	_ = client.Close()
	switch {
	case len(answer.chain) > 0:
		return answer, nil
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrClosedPipe):
		if fips140.Enabled() {
			err = fmt.Errorf("%w (in FIPS 140-3 mode, doctor offers only approved algorithms)", err)
		}
		return handshake{refusal: err.Error()}, nil
	}
	if text := <-complaint; text != "" {
		return handshake{}, errors.New(text)
	}
	return handshake{}, errors.New("the connection closed before the pod answered")
}

// pipe makes a net.Conn of a stream.
func pipe(ctx context.Context, stream io.ReadWriter) net.Conn {
	near, far := net.Pipe()
	context.AfterFunc(ctx, func() { _ = far.Close() })
	go func() {
		_, _ = io.Copy(stream, far)
		// Keep reading, so that a dead stream cannot block the writer.
		_, _ = io.Copy(io.Discard, far)
	}()
	go func() {
		_, _ = io.Copy(far, stream)
		_ = far.Close()
	}()
	return near
}
