//go:build upgrade

package upgrade

import (
	"errors"
	"fmt"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// A renewal waits for a third-party issuer, which the test plays. The request is
// the second attempt, so that it carries every annotation that a request can.
func pendingRequest(s *scenario) {
	const name, first, renewal = "app", "app-1", "app-2"
	vendor := harness.NewCA(s.t, "vendor", 365*24*time.Hour)
	s.createCertificate(name, cmmeta.IssuerReference{Group: "vendor.test", Kind: "VendorIssuer", Name: "vendor"})
	s.answerRequest(first, vendor)
	s.WaitReady(s.t, s.namespace, name)
	webhook := s.serve(name, serverLag)

	s.releasedCLI("renew", name)
	s.DecideRequest(s.t, s.namespace, renewal, cmapi.CertificateRequestConditionDenied)
	harness.Await(s.t, s.Cluster, s.namespace, name, func(certificate *cmapi.Certificate) error {
		if certificate.Status.FailedIssuanceAttempts == nil {
			return errors.New("it has not counted the denial")
		}
		return nil
	})
	s.releasedCLI("renew", name)
	pending := harness.Await(s.t, s.Cluster, s.namespace, renewal, func(request *cmapi.CertificateRequest) error {
		if request.Annotations[certletv1.AttemptAnnotation] == "" {
			return errors.New("it is the first attempt")
		}
		return nil
	})
	key, err := cmpki.DecodePrivateKeyBytes(s.secret(pending.Annotations[cmapi.CertificateRequestPrivateKeyAnnotationKey]).Data["tls.key"])
	harness.Must(s.t, err)
	stillPending := func() error {
		request := harness.Get[cmapi.CertificateRequest](s.t, s.Cluster, s.namespace, renewal)
		if request.UID != pending.UID || len(request.Status.Certificate) > 0 {
			return fmt.Errorf("the request %s was replaced or answered", renewal)
		}
		return nil
	}

	s.upgrade(stillPending)

	harness.Must(s.t, stillPending())
	answer := harness.Roots(s.t, s.answerRequest(renewal, vendor))[0]
	s.WaitServes(s.t, s.namespace, name, answer, vendor.CertPEM)
	stored, err := cmpki.DecodePrivateKeyBytes(s.WaitReady(s.t, s.namespace, name).Data["tls.key"])
	harness.Must(s.t, err)
	if same, _ := cmpki.PublicKeysEqual(stored.Public(), key.Public()); !same {
		s.t.Error("the Secret does not have the key that the release made")
	}
	s.awaitServed(webhook)
	s.finish(name)
}

// answerRequest approves and signs a request, and returns the certificate.
func (s *scenario) answerRequest(name string, ca *harness.KeyPair) []byte {
	s.t.Helper()
	s.DecideRequest(s.t, s.namespace, name, cmapi.CertificateRequestConditionApproved)
	return harness.UpdateStatus(s.t, s.Cluster, s.namespace, name, func(request *cmapi.CertificateRequest) {
		request.Status.Certificate, request.Status.CA = ca.Answer(s.t, request.Spec.Request), ca.CertPEM
		apiutil.SetCertificateRequestCondition(request, cmapi.CertificateRequestConditionReady, cmmeta.ConditionTrue, cmapi.CertificateRequestReasonIssued, "signed")
	}).Status.Certificate
}
