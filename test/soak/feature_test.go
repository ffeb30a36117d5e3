//go:build soak

package soak

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

const (
	roundPause = 5 * time.Second
	// patience allows for a rotation whose waits begin again after each of several kills.
	patience = 6 * time.Minute
	// briefLife is that of the CAs which the test makes. They expire during the soak, so a
	// rotation that does not end fails calls.
	briefLife = 6 * time.Minute

	// The API allows no shorter life than an hour, so Certificates are renewed after a minute of it.
	life, renewBefore = time.Hour, 59 * time.Minute
)

// A round is what the users of a feature do, and wait for, before they do it again. Rounds count from 0.
type round func(n int)

// A feature is a subtest with a namespace, whose name also suits its cluster-scoped objects.
// While it is set up the API server stays up. In a round, requests need [soak.whileUp].
type feature struct {
	*soak
	t         *testing.T
	namespace string
	streams   []*stream
}

func (s *soak) newFeature(t *testing.T) *feature {
	return &feature{soak: s, t: t, namespace: s.Namespace(t)}
}

// repeat runs rounds until ctx ends, and then judges the calls.
func (f *feature) repeat(ctx context.Context, round round) {
	rounds := 0
	defer func() { // also after a round that failed, which the calls may explain
		f.t.Logf("%d rounds", rounds)
		for _, stream := range f.streams {
			stream.wantNoFailures(f.t)
		}
	}()
	for ctx.Err() == nil {
		round(rounds)
		rounds++
		time.Sleep(roundPause)
	}
	for _, stream := range f.streams {
		stream.awaitRotations(f.t, max(1, int(f.length/maxRotationTime)))
	}
}

// await waits until check passes. The API server may be restarted between two checks.
func (f *feature) await(what string, check func() error) {
	f.t.Helper()
	harness.Within(f.t, patience, what, func() (err error) {
		f.whileUp(func() { err = check() })
		return err
	})
}

// follow runs a command with --wait, which must see the work end with nobody left behind.
// Once the command has stored its request, it has to outlast restarts of the API server.
func (f *feature) follow(args ...string) {
	f.t.Helper()
	command := f.Command(harness.Binary(f.t), append(args, "--wait")...)
	var process *harness.Process
	f.whileUp(func() {
		process = harness.StartProcess(f.t, command, f.WriteFile(f.t, "command.log", nil))
		process.Await(f.t, "the request to be stored", func() error {
			if !strings.Contains(process.Log(), "Asked for") {
				return errors.New("the command has not said so")
			}
			return nil
		})
	})
	harness.Within(f.t, patience, fmt.Sprint("certlet ", args), func() error {
		if !process.Exited() {
			return fmt.Errorf("it has printed:\n%s", process.Log())
		}
		return nil
	})
	if code := process.Wait(f.t); code != 0 {
		f.t.Errorf("certlet %s exited with code %d:\n%s", args, code, process.Log())
	}
}

func issuerRef(kind, name string) cmmeta.IssuerReference {
	ref := cmmeta.IssuerReference{Kind: kind, Name: name}
	if kind == certletv1.IssuerKind || kind == certletv1.ClusterIssuerKind {
		ref.Group = certletv1.GroupVersion.Group
	}
	return ref
}

// issue creates a Certificate that renews itself, for the Service and in the Secret of its name.
func (f *feature) issue(name string, issuer cmmeta.IssuerReference, changes ...func(*cmapi.Certificate)) {
	f.t.Helper()
	crt := harness.NewCertificate(f.namespace, name)
	crt.Spec.IssuerRef = issuer
	crt.Spec.Duration, crt.Spec.RenewBefore = &metav1.Duration{Duration: life}, &metav1.Duration{Duration: renewBefore}
	for _, change := range changes {
		change(crt)
	}
	f.Create(f.t, crt)
	f.WaitReady(f.t, crt.Namespace, crt.Name)
}

func (f *feature) dnsName(service string) string { return service + "." + f.namespace + ".svc" }

func (f *feature) secret(namespace, name string) (secret *corev1.Secret) {
	f.t.Helper()
	f.whileUp(func() { secret = harness.Get[corev1.Secret](f.t, f.Cluster, namespace, name) })
	return secret
}

// awaitUnder waits until the certificates in these Secrets lead to root.
func (f *feature) awaitUnder(root []byte, secrets ...string) {
	f.t.Helper()
	for _, name := range secrets {
		f.await("Secret "+name+" to be under the new root", func() error {
			return harness.Verify(harness.Get[corev1.Secret](f.t, f.Cluster, f.namespace, name).Data[corev1.TLSCertKey], root, "")
		})
	}
}

// awaitRenewal waits until a Secret has another certificate than it has now.
func (f *feature) awaitRenewal(namespace, name string) {
	f.t.Helper()
	old := harness.Leaf(f.t, f.secret(namespace, name))
	f.await("the renewal of Secret "+name, func() error {
		if harness.Leaf(f.t, harness.Get[corev1.Secret](f.t, f.Cluster, namespace, name)).Equal(old) {
			return errors.New("it has the same certificate")
		}
		return nil
	})
}

// rootOf returns the root of the certificate in a Secret.
func (f *feature) rootOf(name string) *x509.Certificate {
	f.t.Helper()
	return harness.Roots(f.t, f.secret(f.namespace, name).Data[cmmeta.TLSCAKey])[0]
}

// awaitDropped waits until a distrusted root has left a bundle.
func (f *feature) awaitDropped(root *x509.Certificate, bundle func() []byte) {
	f.t.Helper()
	f.await("a distrusted root to go", func() error {
		if slices.ContainsFunc(harness.Roots(f.t, bundle()), root.Equal) {
			return fmt.Errorf("the bundle still has %s", root.Subject)
		}
		return nil
	})
}
