//go:build soak

package soak

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/harness"
)

// These features are about the CAs of certlet's own issuers.

// createOwnIssuer creates an issuer of certlet's, with the name of the namespace. spec is the inside of a flow mapping.
func (f *feature) createOwnIssuer(kind, spec string) cmmeta.IssuerReference {
	f.t.Helper()
	f.Apply(f.t, f.namespace, fmt.Sprintf("{apiVersion: certlet.dev/v1, kind: %s, metadata: {name: $NAMESPACE}, spec: {overlap: %s, %s}}", kind, trustSettle, spec))
	return issuerRef(kind, f.namespace)
}

// rotate replaces the root of the feature's issuer. The old root, which signs the Secret "server", is distrusted if asked.
func (f *feature) rotate(distrust bool, bundle func() []byte) {
	f.t.Helper()
	old := f.rootOf("server")
	f.follow("rotate", f.namespace, "-n", f.namespace, fmt.Sprint("--distrust=", distrust))
	if distrust {
		f.awaitDropped(old, bundle)
	}
}

// distrust drops a root that no longer signs.
func (f *feature) distrust(root *x509.Certificate, bundle func() []byte) {
	f.t.Helper()
	f.follow("distrust", f.namespace, pki.Fingerprint(root), "-n", f.namespace)
	f.awaitDropped(root, bundle)
}

// certletIssuer has roots of the shortest life that the API allows. Half of that is longer
// than a soak, so the first root is restored from a backup in which it is middle-aged.
func certletIssuer(f *feature) round {
	halfLife := time.Now().Add(time.Minute)
	first := harness.Sign(f.t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "brief"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: halfLife.Add(-life/2 - pki.ClockSkew), NotAfter: halfLife.Add(life / 2),
	})
	f.RestoreCA(f.t, f.namespace, f.namespace, first)
	bundle := f.serveUnder(f.createOwnIssuer(certletv1.IssuerKind, "root: {commonName: brief, duration: "+life.String()+"}"))
	f.callWebhook(mutating, "annotated", "annotated", fmt.Sprintf(
		"certlet.dev/serving-secret: annotated, certlet.dev/issuer: CertletIssuer/%s, cert-manager.io/duration: %s, cert-manager.io/renew-before: %s", f.namespace, life, renewBefore))

	return func(n int) {
		if n > 0 {
			f.rotate(n%2 == 0, bundle)
			return
		}
		f.await("the root to be replaced at half of its life", func() error {
			if harness.Roots(f.t, bundle())[0].Equal(first.Certificate) {
				return errors.New("it still signs")
			}
			return nil
		})
		f.distrust(first.Certificate, bundle)
	}
}

// suppliedCA has a company's CA in a Secret. Every other new CA is under a new root.
func suppliedCA(f *feature) round {
	root := harness.NewCA(f.t, "first", briefLife)
	f.Create(f.t, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "company"},
		Data:       root.Intermediate(f.t, "first CA", briefLife).DataUnder(root),
	})
	f.serveUnder(f.createOwnIssuer(certletv1.IssuerKind, "ca: {secretName: company}"))

	return func(n int) {
		if n%2 == 0 {
			root = harness.NewCA(f.t, fmt.Sprint("company ", n), briefLife)
		}
		ca := root.Intermediate(f.t, fmt.Sprint("CA ", n), time.Until(root.Certificate.NotAfter))
		f.whileUp(func() {
			harness.Update(f.t, f.Cluster, f.namespace, "company", func(secret *corev1.Secret) { secret.Data = ca.DataUnder(root) })
		})
		f.awaitUnder(ca.CertPEM, "server", "client")
	}
}

// offlineRoot has each new root sign a key that stays in the cluster.
func offlineRoot(f *feature) round {
	f.serveUnder(f.createOwnIssuer(certletv1.IssuerKind, ""))

	return func(n int) {
		root := harness.NewCA(f.t, fmt.Sprint("offline ", n), briefLife)
		f.whileUp(func() {
			csr := f.CLI(f.t, "ca", "request", f.namespace, "-n", f.namespace, "--new-key").Must(f.t)
			answer := slices.Concat(root.AnswerAsCA(f.t, []byte(csr), briefLife), root.CertPEM)
			f.CLI(f.t, "ca", "accept", f.namespace, f.WriteFile(f.t, "answer.pem", answer), "-n", f.namespace).Must(f.t)
		})
		f.awaitUnder(root.CertPEM, "server", "client")
	}
}
