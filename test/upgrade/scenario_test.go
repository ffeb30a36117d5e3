//go:build upgrade

package upgrade

import (
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

const (
	// callPause is per webhook, and each cluster has dozens.
	callPause = 250 * time.Millisecond
	// serverLag is how late a server loads its Secret, so that a root that goes early fails calls.
	serverLag = time.Second
)

// A scenario has the release store something in a namespace of its own, calls
// [scenario.upgrade], and ends with [scenario.finish] or [scenario.finishUntouched].
type scenario struct {
	*stage
	t         *testing.T
	namespace string

	player  *player
	callers map[string]*harness.Caller // by Service
}

func newScenario(t *testing.T, stage *stage, player *player) *scenario {
	return &scenario{stage: stage, t: t, namespace: stage.Namespace(t), player: player, callers: map[string]*harness.Caller{}}
}

// slowDown returns once the release no longer ends a Trust or a Retire step.
func (s *scenario) slowDown() {
	s.t.Helper()
	s.player.await(s.t, slowedDown)
}

// upgrade waits until the checks pass, and returns once the checkout's controller
// has taken over. They must still pass just before that, so that it is the
// checkout that finds the state which they describe.
func (s *scenario) upgrade(checks ...func() error) {
	s.t.Helper()
	s.slowDown()
	for _, check := range checks {
		harness.Eventually(s.t, "the state to upgrade from", check)
	}
	s.player.await(s.t, installed)
	for _, check := range checks {
		if err := check(); err != nil {
			s.t.Fatalf("the release left the state before the upgrade: %v", err)
		}
	}
	s.player.await(s.t, handedOver)
}

// finish waits for the other scenarios. It fails if a call has failed, or unless
// the Certificates that were reissued since the upgrade are those that were due.
func (s *scenario) finish(due ...string) {
	s.t.Helper()
	s.player.await(s.t, settled)
	for service, caller := range s.callers {
		s.t.Logf("calls to the Service %s:", service)
		caller.WantNoFailures(s.t)
	}
	for key := range s.before.certificates {
		if key.Namespace != s.namespace {
			continue
		}
		if err := s.before.checkIssuances(s.after, key, slices.Contains(due, key.Name)); err != nil {
			s.t.Errorf("Certificate %s: %v", key, err)
		}
	}
}

// finishUntouched is finish for a scenario at rest. The Secrets of its namespace,
// and those named, must be as the release left them.
func (s *scenario) finishUntouched(secrets ...client.ObjectKey) {
	s.t.Helper()
	s.finish()
	for key := range s.before.secrets {
		if key.Namespace == s.namespace {
			secrets = append(secrets, key)
		}
	}
	for _, key := range secrets {
		if err := s.before.checkUntouched(s.after, key); err != nil {
			s.t.Errorf("Secret %s: %v", key, err)
		}
	}
}

// releasedCLI runs the release's command line in the scenario's namespace.
func (s *scenario) releasedCLI(args ...string) {
	s.t.Helper()
	s.CLIOf(s.t, s.release, append(args, "--namespace="+s.namespace)...).Must(s.t)
}

func (s *scenario) secret(name string) *corev1.Secret {
	s.t.Helper()
	return harness.Get[corev1.Secret](s.t, s.Cluster, s.namespace, name)
}

// issue creates a [harness.NewCertificate], and returns its Secret once it is Ready.
func (s *scenario) issue(name string, issuer cmmeta.IssuerReference, changes ...func(*cmapi.CertificateSpec)) *corev1.Secret {
	s.t.Helper()
	s.createCertificate(name, issuer, changes...)
	return s.WaitReady(s.t, s.namespace, name)
}

func (s *scenario) createCertificate(name string, issuer cmmeta.IssuerReference, changes ...func(*cmapi.CertificateSpec)) {
	s.t.Helper()
	certificate := harness.NewCertificate(s.namespace, name)
	certificate.Spec.IssuerRef = issuer
	for _, change := range changes {
		change(&certificate.Spec)
	}
	s.Create(s.t, certificate)
}

// serve starts a webhook that follows the Certificate of the same name, and calls it until the end.
func (s *scenario) serve(name string, lag time.Duration) *harness.Webhook {
	s.t.Helper()
	webhook := s.startServer(name, lag)
	s.keepCalling(webhook, map[string]string{cmapi.WantInjectAnnotation: s.namespace + "/" + name})
	return webhook
}

// startServer starts a server whose Service and Secret have this name.
func (s *scenario) startServer(name string, lag time.Duration) *harness.Webhook {
	s.t.Helper()
	return s.StartWebhook(s.t, harness.WebhookOptions{Namespace: s.namespace, Service: name, Secret: name, Lag: lag})
}

// keepCalling registers a webhook with these annotations, and calls it until the end.
func (s *scenario) keepCalling(webhook *harness.Webhook, annotations map[string]string) {
	s.t.Helper()
	webhook.Register(s.t, annotations)
	s.callers[webhook.Service] = harness.KeepCalling(s.t, callPause, webhook.Call)
}

// injectConfigMap creates a ConfigMap that asks for the roots of source, and returns those that it gets.
func (s *scenario) injectConfigMap(name, source string) []byte {
	s.t.Helper()
	s.Create(s.t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.namespace, Name: name, Annotations: map[string]string{certletv1.InjectAnnotation: source},
	}})
	return []byte(harness.Await(s.t, s.Cluster, s.namespace, name, func(configMap *corev1.ConfigMap) error {
		_, err := harness.ParseCertificates([]byte(configMap.Data["ca.crt"]))
		return err
	}).Data["ca.crt"])
}
