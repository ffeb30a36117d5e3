//go:build upgrade

package upgrade

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// A step is where a rotation is: the reason of the condition Rotating.
type step string

const (
	trustStep  step = "Trust"
	switchStep step = "Switch"
	retireStep step = "Retire"
	finished   step = ""
)

func (want step) check(object string, got step) error {
	if got != want {
		return fmt.Errorf("the rotation of %s is in the step %q, want %q", object, got, want)
	}
	return nil
}

// certificateIn returns a check that a Certificate shows a step.
func (s *scenario) certificateIn(want step, name string) func() error {
	return func() error {
		certificate, got := harness.Get[cmapi.Certificate](s.t, s.Cluster, s.namespace, name), finished
		if rotating := apiutil.GetCertificateCondition(certificate, certletv1.ConditionRotating); rotating != nil {
			got = step(rotating.Reason)
		}
		return want.check("Certificate "+name, got)
	}
}

// issuerIn returns a check that a certlet issuer shows a step.
func (s *scenario) issuerIn(want step, issuer cmmeta.IssuerReference) func() error {
	return func() error {
		got := finished
		if rotating := meta.FindStatusCondition(s.issuerStatus(issuer).Conditions, certletv1.ConditionRotating); rotating != nil {
			got = step(rotating.Reason)
		}
		return want.check(issuer.Kind+" "+issuer.Name, got)
	}
}

func (s *scenario) issuerStatus(issuer cmmeta.IssuerReference) certletv1.IssuerStatus {
	s.t.Helper()
	if issuer.Kind == clusterWide {
		return harness.Get[certletv1.CertletClusterIssuer](s.t, s.Cluster, "", issuer.Name).Status
	}
	return harness.Get[certletv1.CertletIssuer](s.t, s.Cluster, s.namespace, issuer.Name).Status
}

// rootOf returns the root that a Secret's certificate is under, which ca.crt lists first.
func (s *scenario) rootOf(secret string) *x509.Certificate {
	s.t.Helper()
	return harness.Roots(s.t, s.secret(secret).Data["ca.crt"])[0]
}

// awaitNextRoot waits until a root other than old reaches a webhook's caBundle, and returns it.
func (s *scenario) awaitNextRoot(webhook *harness.Webhook, old *x509.Certificate) *x509.Certificate {
	s.t.Helper()
	var others []*x509.Certificate
	harness.Eventually(s.t, "a new root", func() error {
		if others = slices.DeleteFunc(harness.Roots(s.t, webhook.CABundle(s.t)), old.Equal); len(others) != 1 {
			return fmt.Errorf("the caBundle has %d roots beside the old one", len(others))
		}
		return nil
	})
	return others[0]
}

// awaitServed waits until the API server accepts the certificate that is in the webhook's Secret.
func (s *scenario) awaitServed(webhook *harness.Webhook) {
	s.t.Helper()
	harness.Eventually(s.t, "the server to load its Secret", func() error {
		served, err := webhook.Served()
		if err == nil && !served.Equal(harness.Leaf(s.t, s.secret(webhook.Secret))) {
			return errors.New("it serves an earlier certificate")
		}
		return err
	})
}
