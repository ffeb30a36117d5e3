//go:build upgrade

package upgrade

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

// The checkout goes on polling, and does not have AWS hand the key out again.
func certificateImport(s *scenario) {
	account, ca := s.aws.NewAccount(), acmtest.NewCA()
	leaf := ca.Issue("shop.example.com", 24*time.Hour)
	s.Create(s.t,
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "aws"}, Data: account.Credentials()},
		harness.NewImport(s.namespace, "shop", certletv1.ACMSource{
			ARN: account.Add(acmtest.Certificate{Issued: leaf}), CredentialsSecretRef: &certletv1.CredentialsSecretRef{Name: "aws"},
		}))
	s.WaitImport(s.t, s.namespace, "shop", "Synced")

	s.upgrade()

	// When the second poll begins, the first has come and gone.
	wantPolls := account.Count(acmtest.Get) + 2
	harness.Eventually(s.t, "the checkout to poll ACM", func() error {
		if polls := account.Count(acmtest.Get); polls < wantPolls {
			return fmt.Errorf("got %d polls, want %d", polls, wantPolls)
		}
		return nil
	})
	s.finishUntouched()
	if imp := s.WaitImport(s.t, s.namespace, "shop", "Synced"); imp.Status.ObservedGeneration != imp.Generation {
		s.t.Errorf("observedGeneration is %d, want %d", imp.Status.ObservedGeneration, imp.Generation)
	}
	s.WaitServes(s.t, s.namespace, "shop", leaf.Certificate, ca.Issuer.PEM())
	if exports := account.Count(acmtest.Export); exports != 1 {
		s.t.Errorf("got %d exports, want only the release's first", exports)
	}
}
