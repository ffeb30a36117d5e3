package inject_test

import (
	"crypto/x509"
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/controller/inject"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/test/harness"
	"github.com/certlet/certlet/test/sim"
)

// fixture is the injector alone, on a simulated cluster.
type fixture struct {
	*sim.Cluster
	t      *testing.T
	index  *inject.Index
	mode   *mode
	writes int
}

// mode is a kube.Mode that a test sets.
type mode struct {
	kube.Mode
	cainjectorRuns bool
}

func (m *mode) Injecting() bool { return !m.cainjectorRuns }
func (*mode) OnChange(func())   {}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, mode: new(mode)}
	f.Cluster = sim.New(t, func(c *kube.Cluster) []kube.Loop {
		var loop kube.Loop
		loop, f.index = inject.New(inject.Options{
			Cluster: c, Mode: f.mode, Secrets: tlssecret.NewStore(c), Targets: target.NewStore(c),
			Resolver: &signer.Resolver{Cluster: c, Authorities: &authority.Store{Cluster: c, Namespace: "certlet"}, ClusterResourceNamespace: "certlet"},
		})
		return []kube.Loop{loop}
	})
	f.OnWrite = func(sim.Change) { f.writes++ }
	return f
}

func (f *fixture) root(lifetime time.Duration) *x509.Certificate {
	return harness.Sign(f.t, nil, &x509.Certificate{NotBefore: f.Now(), NotAfter: f.Now().Add(lifetime), IsCA: true, BasicConstraintsValid: true}).Certificate
}

var caKey = client.ObjectKey{Namespace: "shop", Name: "ca"}

// setCA makes the Secret that the webhook follows hold these roots.
func (f *fixture) setCA(history rotation.RootHistory, roots ...*x509.Certificate) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: caKey.Namespace, Name: caKey.Name}}
	if !f.Read(secret) {
		f.Create(secret)
	}
	f.Edit(secret, func() {
		secret.Annotations = map[string]string{cmapi.AllowsInjectionFromSecretAnnotation: "true", certletv1.RootsAnnotation: history.Annotation()}
		secret.Data = map[string][]byte{"ca.crt": pki.Certificates(roots).PEM()}
	})
}

// addWebhook adds a target that follows the CA Secret.
func (f *fixture) addWebhook(name string) *admissionv1.ValidatingWebhookConfiguration {
	webhook := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{cmapi.WantInjectFromSecretAnnotation: caKey.String()}},
		Webhooks:   []admissionv1.ValidatingWebhook{{Name: "check.example.com"}},
	}
	f.Create(webhook)
	return webhook
}

func (f *fixture) wantBundle(webhook *admissionv1.ValidatingWebhookConfiguration, when string, want ...*x509.Certificate) {
	f.t.Helper()
	f.Read(webhook)
	if got, _ := pki.ParseCertificates(webhook.Webhooks[0].ClientConfig.CABundle); !got.Equal(want) {
		f.t.Errorf("%s the bundle has %d roots, and not the %d that it should", when, len(got), len(want))
	}
}

func (f *fixture) wantWarnings(want ...string) {
	f.t.Helper()
	var got []string
	for _, event := range f.Events {
		got = append(got, event.Reason)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("the Events are %q, want %q", got, want)
	}
}

func TestOldRootStaysUntilItExpires(t *testing.T) {
	f := newFixture(t)
	old, next := f.root(time.Hour), f.root(100*time.Hour)
	f.setCA(rotation.RootHistory{}, old)
	webhook := f.addWebhook("shop")
	f.Run(0)
	f.wantBundle(webhook, "at first", old)

	f.setCA(rotation.RootHistory{}, next)
	f.Run(time.Hour - time.Second)
	f.wantBundle(webhook, "after the CA changed", old, next)
	f.Run(time.Second)
	f.wantBundle(webhook, "once the old root has expired", next)
	if f.writes != 3 {
		t.Errorf("three changes took %d writes", f.writes)
	}
}

func TestHistoryAddsPendingRootsAndRemovesDistrustedOnes(t *testing.T) {
	f := newFixture(t)
	old, next := f.root(time.Hour), f.root(time.Hour)
	webhook := f.addWebhook("shop")
	f.setCA(rotation.RootHistory{Pending: []rotation.DatedRoot{{Root: next, Since: f.Now()}}}, old)
	f.Run(0)
	f.wantBundle(webhook, "in Trust", old, next)
	f.setCA(rotation.RootHistory{Distrusted: rotation.DistrustedRoots{}.With(old)}, next)
	f.Run(0)
	f.wantBundle(webhook, "after Retire", next)
}

func TestMissingSecretIsWarnedOfOnlyIfItStaysMissing(t *testing.T) {
	f := newFixture(t)
	webhook := f.addWebhook("shop")
	f.Run(time.Second)
	f.wantWarnings()
	f.Run(time.Minute)
	f.wantWarnings("UnresolvedReference")
	if states := f.index.States(); len(states) != 1 || states[0].InSync {
		t.Errorf("with no Secret the states are %+v", states)
	}

	root := f.root(time.Hour)
	f.setCA(rotation.RootHistory{}, root)
	f.Run(0)
	f.wantBundle(webhook, "once the Secret is there", root)
	if states := f.index.States(); len(states) != 1 || !states[0].InSync || !states[0].Expiry.Equal(root.NotAfter) {
		t.Errorf("with the Secret the states are %+v", states)
	}
}

func TestAFightOverTheBundleSlowsDown(t *testing.T) {
	f := newFixture(t)
	root := f.root(time.Hour)
	f.setCA(rotation.RootHistory{}, root)
	webhook := f.addWebhook("shop")
	for range 20 {
		f.Run(0)
		f.Edit(webhook, func() { webhook.Webhooks[0].ClientConfig.CABundle = nil })
	}
	if f.writes != 9 {
		t.Errorf("%d writes, want the first and eight repairs", f.writes)
	}
	f.Run(kube.RepairInterval)
	f.wantBundle(webhook, "after the wait", root)
	f.wantWarnings("Contested")
}

func TestIndexKnowsWhoLacksARoot(t *testing.T) {
	f := newFixture(t)
	old, next := f.root(time.Hour), f.root(time.Hour)
	scope := trust.OfCA(caKey)
	wantLag := func(when string, concerned bool, stragglers ...string) {
		t.Helper()
		f.Idle("inject") // brings the caches up to date
		if lag := f.index.Lacking(t.Context(), scope, next); lag.Concerned != concerned || !slices.Equal(lag.Stragglers, stragglers) {
			t.Errorf("%s: got %+v, want Concerned %t and the stragglers %q", when, lag, concerned, stragglers)
		}
	}
	f.setCA(rotation.RootHistory{}, old)
	wantLag("with no target", false)

	quick, stuck := f.addWebhook("quick"), f.addWebhook("stuck")
	both := []string{"ValidatingWebhookConfiguration/quick", "ValidatingWebhookConfiguration/stuck"}
	wantLag("before the injector has looked", true, both...)
	f.Run(0)
	wantLag("before the root is published", true, both...)

	f.Refuse(stuck)
	f.setCA(rotation.RootHistory{}, old, next)
	f.Run(0)
	wantLag("while one target cannot be written", true, both[1])
	f.Delete(stuck)
	f.Run(0)
	wantLag("once that target is gone", true)

	scope = trust.OfCA(client.ObjectKey{Namespace: "bank", Name: "ca"})
	wantLag("for another CA", false)
	f.wantBundle(quick, "in the end", old, next)
}

func TestCainjectorsTargetIsLeftAloneButWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.mode.cainjectorRuns = true
	root := f.root(time.Hour)
	f.setCA(rotation.RootHistory{}, root)
	f.addWebhook("shop")
	f.Run(time.Minute)
	if f.writes != 0 {
		t.Errorf("certlet made %d writes to cainjector's target", f.writes)
	}
	for inCACrt, want := range map[bool]int{true: 1, false: 0} {
		scope := trust.Scope{Origins: []trust.Origin{trust.FromSecret(caKey)}, InCACrt: inCACrt}
		if lag := f.index.Lacking(t.Context(), scope, root); len(lag.Stragglers) != want {
			t.Errorf("with InCACrt %t: got %+v, want %d stragglers", inCACrt, lag, want)
		}
	}
}
