//go:build soak

package soak

import (
	"crypto/x509"
	"fmt"
	"sync"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/test/harness"
)

const (
	callPause = 250 * time.Millisecond
	// maxRotationTime is how long a stream may take for a change of CA, on average.
	maxRotationTime = 5 * time.Minute

	validating = "ValidatingWebhookConfiguration"
	mutating   = "MutatingWebhookConfiguration"
)

// A stream is one kind of call, made throughout the soak with a full handshake each time.
type stream struct {
	name   string
	caller *harness.Caller

	mu sync.Mutex
	// The certificates that were served and accepted, by their serial numbers, and the keys that signed them.
	serials, signers map[string]bool
}

// keepCalling starts a stream. call returns the certificate that the server presented.
func (f *feature) keepCalling(name string, call func() (*x509.Certificate, error)) {
	f.t.Helper()
	s := &stream{name: name, serials: map[string]bool{}, signers: map[string]bool{}}
	s.caller = harness.KeepCalling(f.t, callPause, func() error {
		served, err := call()
		if err == nil {
			s.note(served)
		}
		return err
	})
	f.streams = append(f.streams, s)
}

func (s *stream) note(served *x509.Certificate) {
	signer := served.AuthorityKeyId
	if signer == nil { // it is self-signed
		signer = served.RawSubjectPublicKeyInfo
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serials[served.SerialNumber.String()], s.signers[string(signer)] = true, true
}

func (s *stream) seen() (certificates, signers int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.serials), len(s.signers)
}

// awaitRotations fails unless the calls have gone through so many changes of CA. The last may yet have to be loaded.
func (s *stream) awaitRotations(t *testing.T, want int) {
	t.Helper()
	harness.Eventually(t, s.name+" to go through rotations", func() error {
		if _, signers := s.seen(); signers-1 < want {
			return fmt.Errorf("got %d, want %d", signers-1, want)
		}
		return nil
	})
}

func (s *stream) wantNoFailures(t *testing.T) {
	t.Helper()
	report, tally := t.Logf, s.caller.Stop()
	if tally.Failures > 0 {
		report = t.Errorf
	}
	certificates, signers := s.seen()
	report("%s, with %d certificates under %d CAs: %s", s.name, certificates, signers, tally)
}

// callWebhook starts a server, and has the API server call it through a target of that kind.
func (f *feature) callWebhook(kind, service, secret, annotations string) (*harness.Webhook, harness.Target) {
	f.t.Helper()
	server := f.StartWebhook(f.t, harness.WebhookOptions{Namespace: f.namespace, Service: service, Secret: secret, Lag: lag})
	target, call := server.RegisterAs(f.t, kind, annotations)
	f.keepCalling(kind, func() (_ *x509.Certificate, err error) {
		if f.whileUp(func() { err = call() }); err != nil {
			return nil, err
		}
		pair, err := server.Mount.KeyPair()
		if err != nil {
			return nil, err
		}
		return pair.Leaf, nil
	})
	return server, target
}

// injectFrom is the annotation of a target that follows a Certificate.
func (f *feature) injectFrom(certificate string) string {
	return cmapi.WantInjectAnnotation + ": " + f.namespace + "/" + certificate
}

// callPeers keeps up mutual TLS between a client and the Service "server".
func (f *feature) callPeers(name string, server, client harness.MountedPeer) {
	f.t.Helper()
	f.keepCalling(name, func() (*x509.Certificate, error) { return harness.ShakeHands(server, client, f.dnsName("server")) })
}

// serveUnder issues the Certificates "server" and "client". The API server and the client then
// keep calling the server. It returns a function that reads the server's ca.crt.
func (f *feature) serveUnder(issuer cmmeta.IssuerReference, changes ...func(*cmapi.Certificate)) (bundle func() []byte) {
	f.t.Helper()
	f.issue("server", issuer, changes...)
	f.issue("client", issuer, changes...)
	server, _ := f.callWebhook(validating, "server", "server", f.injectFrom("server"))
	f.callPeers("mutual TLS", f.MountPeer(f.t, f.namespace, "server", lag), f.MountPeer(f.t, f.namespace, "client", lag))
	return rootsIn(server.Mount)
}

func rootsIn(mount *harness.Mount) func() []byte {
	return func() []byte { return mount.Latest()[cmmeta.TLSCAKey] }
}

// callTrusting keeps calling the holder of a Secret, from a client that has only roots. Each of the two
// is late in turn, as in [harness.ShakeHands].
func (f *feature) callTrusting(name, secret string, roots *harness.Mount) {
	f.t.Helper()
	server := f.MountSecret(f.t, f.namespace, secret, lag)
	f.keepCalling(name, func() (*x509.Certificate, error) {
		if _, err := harness.Handshake(&corev1.Secret{Data: server.Data()}, roots.Latest()[cmmeta.TLSCAKey], f.dnsName(secret)); err != nil {
			return nil, err
		}
		return harness.Handshake(&corev1.Secret{Data: server.Latest()}, roots.Data()[cmmeta.TLSCAKey], f.dnsName(secret))
	})
}
