//go:build soak

package soak

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

// acmImport has a certificate that ACM renews in each round, and in every third under a new root.
func acmImport(f *feature) round {
	account := f.aws.NewAccount()
	arn := account.NewARN()
	var root *acmtest.Issued
	renew := func(newRoot bool) *x509.Certificate {
		if newRoot {
			root = (*acmtest.Issued)(nil).Sign(&x509.Certificate{
				Subject: pkix.Name{CommonName: "ACM"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
				NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(briefLife),
			}, acmtest.NewKey())
		}
		leaf := root.Issue(f.dnsName("server"), time.Until(root.Certificate.NotAfter))
		account.Put(arn, acmtest.Certificate{Issued: leaf})
		return leaf.Certificate
	}
	renew(true)
	f.Create(f.t,
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "aws"}, Data: account.Credentials()},
		harness.NewImport(f.namespace, "server", certletv1.ACMSource{ARN: arn, CredentialsSecretRef: &certletv1.CredentialsSecretRef{Name: "aws"}}))
	f.WaitImport(f.t, f.namespace, "server", "Synced")
	harness.Update(f.t, f.Cluster, f.namespace, "server", func(secret *corev1.Secret) {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, cmapi.AllowsInjectionFromSecretAnnotation, "true")
	})
	f.callWebhook(validating, "server", "server", cmapi.WantInjectFromSecretAnnotation+": "+f.namespace+"/server")

	return func(n int) {
		want := renew(n%3 == 0)
		f.await("the import", func() error {
			if got := harness.Leaf(f.t, harness.Get[corev1.Secret](f.t, f.Cluster, f.namespace, "server")); !got.Equal(want) {
				return fmt.Errorf("the Secret has serial %x, want %x", got.SerialNumber, want.SerialNumber)
			}
			return nil
		})
		time.Sleep(trustSettle / 2) // an import is quick, and would otherwise fill the bundle with roots
	}
}
