//go:build cluster

package cluster

import (
	"crypto/x509"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/harness"
)

// An issuer is a CertletClusterIssuer that one test has to itself. It goes with certlet's CRDs.
type issuer struct{ name string }

func newIssuer(t *testing.T, spec certletv1.IssuerSpec) issuer {
	t.Helper()
	object := &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{GenerateName: "mesh-"}, Spec: spec}
	cluster.Create(t, object)
	ca := issuer{object.Name}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(cluster.Kubectl(t, "describe", "certletclusterissuer", ca.name))
		}
	})
	return ca
}

func (ca issuer) reference() string { return certletv1.ClusterIssuerKind + "/" + ca.name }

func (ca issuer) signerName() string { return "certletclusterissuers.certlet.dev/" + ca.name }

func (ca issuer) bundleName() string {
	return "certletclusterissuers.certlet.dev:" + ca.name + ":roots"
}

// awaitRoots waits until the issuer's roots, the signing one first, pass check.
func (ca issuer) awaitRoots(t *testing.T, what string, check func([]*x509.Certificate) bool) (roots []*x509.Certificate) {
	t.Helper()
	harness.Within(t, mountLag+harness.Patience, ca.name+" to "+what, func() (err error) {
		status := harness.Get[certletv1.CertletClusterIssuer](t, cluster, "", ca.name).Status
		if roots, err = harness.ParseCertificates(status.CABundle); err == nil && !check(roots) {
			err = fmt.Errorf("it has the roots %v and the conditions %v", status.Roots, status.Conditions)
		}
		return err
	})
	return roots
}

// awaitSigner returns the signing root, once that is not replaced, which may be nil.
func (ca issuer) awaitSigner(t *testing.T, replaced *x509.Certificate) *x509.Certificate {
	t.Helper()
	return ca.awaitRoots(t, "sign with a new root", func(roots []*x509.Certificate) bool { return !roots[0].Equal(replaced) })[0]
}

func (ca issuer) awaitDropped(t *testing.T, root *x509.Certificate) {
	t.Helper()
	ca.awaitRoots(t, "drop the old root", func(roots []*x509.Certificate) bool { return !slices.ContainsFunc(roots, root.Equal) })
}

func (ca issuer) distrust(t *testing.T, root *x509.Certificate) {
	t.Helper()
	cluster.CLI(t, "distrust", ca.name, pki.Fingerprint(root)).Must(t)
}

// wantNoWarning shows, among other things, that no step has passed anyone over at its deadline.
func (ca issuer) wantNoWarning(t *testing.T) {
	t.Helper()
	for _, event := range cluster.Events(t, certletv1.ClusterIssuerKind, "", ca.name) {
		if event.Type == corev1.EventTypeWarning {
			t.Errorf("%s warns %s: %s", ca.name, event.Reason, event.Message)
		}
	}
}
