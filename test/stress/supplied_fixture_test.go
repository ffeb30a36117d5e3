//go:build stress

package stress

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/test/harness"
)

const year = 365 * 24 * time.Hour

// A company has a root, and a cluster issuer and a CA Secret that are named as its namespace.
type company struct {
	*testing.T
	c    *harness.Cluster
	name string
	root *harness.KeyPair
}

// supply replaces the CA Secret, and names it in the issuer, which is created if need be.
func (y company) supply(data map[string][]byte) {
	y.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: y.name}, Data: data}
	if y.c.Exists(y, secret.DeepCopy()) {
		harness.Must(y, y.c.Client.Update(y.Context(), secret))
	} else if data != nil {
		y.c.Create(y, secret)
	}
	y.setSpec("ca: {secretName: " + y.name + "}")
}

func (y company) setSpec(fields string) {
	y.Helper()
	y.c.Apply(y, "", fmt.Sprintf("{apiVersion: certlet.dev/v1, kind: CertletClusterIssuer, metadata: {name: %s}, spec: {%s}}", y.name, fields))
}

// awaitCondition takes an empty reason for a condition that is to be absent.
func (y company) awaitCondition(kind, reason string, parts ...string) *certletv1.CertletClusterIssuer {
	y.Helper()
	return harness.Await(y, y.c, "", y.name, func(issuer *certletv1.CertletClusterIssuer) error {
		var got metav1.Condition
		if found := meta.FindStatusCondition(issuer.Status.Conditions, kind); found != nil {
			got = *found
		}
		if issuer.Status.ObservedGeneration != issuer.Generation || got.Reason != reason || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got.Message, part) }) {
			return fmt.Errorf("its conditions are %+v", issuer.Status.Conditions)
		}
		return nil
	})
}

func (y company) wantWarning(parts ...string) {
	y.Helper()
	y.c.WaitEvent(y, certletv1.ClusterIssuerKind, "", y.name, append(parts, "Warning")...)
}

func (y company) issue(name string) *x509.Certificate {
	y.Helper()
	crt := harness.NewCertificate(y.name, name)
	crt.Spec.IssuerRef = clusterIssuerRef(y.name)
	y.c.Create(y, crt)
	return harness.Leaf(y, y.c.WaitReady(y, y.name, name))
}

// awaitUnder waits until a leaf is signed by ca, and verifies against its own ca.crt.
func (y company) awaitUnder(name string, ca *x509.Certificate) {
	y.Helper()
	harness.Await(y, y.c, y.name, name, func(secret *corev1.Secret) error {
		return errors.Join(harness.Leaf(y, secret).CheckSignatureFrom(ca), harness.Verify(secret.Data[corev1.TLSCertKey], secret.Data[cmmeta.TLSCAKey], ""))
	})
}

// awaitInjected waits until a ConfigMap holds root alone, with no intermediate that would outlast a distrust.
func (y company) awaitInjected(name string, root *harness.KeyPair) {
	y.Helper()
	harness.Await(y, y.c, y.name, name, func(configMap *corev1.ConfigMap) error {
		if got := configMap.Data[cmmeta.TLSCAKey]; got != string(root.CertPEM) {
			return fmt.Errorf("it holds %d certificates, want only root %s", strings.Count(got, "BEGIN"), root.Certificate.Subject)
		}
		return nil
	})
}

func (y company) wantRefused(part string, args ...string) {
	y.Helper()
	if result := y.c.CLI(y, args...); result.Code == 0 || !strings.Contains(result.Stderr, part) {
		y.Errorf("certlet %s: got %v, want a refusal with %q", strings.Join(args, " "), result, part)
	}
}

func (y company) trustBundle() []byte {
	y.Helper()
	return []byte(harness.Get[certificatesv1.ClusterTrustBundle](y, y.c, "", podcert.BundleName(y.name)).Spec.TrustBundle)
}
