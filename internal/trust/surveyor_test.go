package trust_test

import (
	"context"
	"crypto/x509"
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/test/harness"
	"github.com/certlet/certlet/test/sim"
)

// workloads is a kind of reader that the Surveyor knows only as a trust.Reader.
type workloads struct {
	lag, using trust.Lag
	// asked is the scope of the last question.
	asked trust.Scope
}

func (w *workloads) Lacking(_ context.Context, scope trust.Scope, _ *x509.Certificate) trust.Lag {
	w.asked = scope
	return w.lag
}

func (w *workloads) Using(context.Context, *x509.Certificate) trust.Lag { return w.using }

func (*workloads) Holding(context.Context, trust.Scope) pki.Certificates { return nil }

// mode is a kube.Mode whose changes a test announces.
type mode struct {
	kube.Mode
	changed func()
}

func (m *mode) OnChange(listener func()) { m.changed = listener }

type fixture struct {
	*sim.Cluster
	t         *testing.T
	surveyor  *trust.Surveyor
	reader    workloads
	mode      mode
	old, next *x509.Certificate
}

var scope = trust.OfCA(client.ObjectKey{Namespace: "certlet", Name: "ca"})

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, old: harness.NewCA(t, "old", time.Hour).Certificate, next: harness.NewCA(t, "next", time.Hour).Certificate}
	f.Cluster = sim.New(t, func(c *kube.Cluster) []kube.Loop {
		f.surveyor = trust.NewSurveyor(c, &f.mode, time.Minute, nil, &f.reader)
		return nil
	})
	return f
}

func (f *fixture) observe(asked rotation.Questions) rotation.Observation {
	f.Run(0)
	return f.surveyor.Observe(f.t.Context(), scope, asked)
}

// addLeaf adds a Certificate whose Secret has these roots in ca.crt, its own first.
func (f *fixture) addLeaf(name string, roots ...*x509.Certificate) *cmapi.Certificate {
	crt := &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: cmapi.CertificateSpec{SecretName: name}}
	f.Create(crt, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name,
			Labels:      map[string]string{cmapi.PartOfCertManagerControllerLabelKey: "true"},
			Annotations: map[string]string{cmapi.CertificateNameKey: name},
		},
		Data: map[string][]byte{"ca.crt": pki.Certificates(roots).PEM()},
	})
	return crt
}

func TestANewKindOfReaderHoldsTrustBack(t *testing.T) {
	f := newFixture(t)
	state := rotation.State{Handover: &rotation.Handover{Old: f.old, Next: f.next, Signed: true, PublishedAt: f.Now(), OldChainEnd: f.Now().Add(time.Hour)}}
	advance := func() rotation.Result { return rotation.Advance(state, f.observe(state.Questions()), f.Now()) }
	if !advance().Switched {
		t.Error("a kind with no members is waited for")
	}

	f.reader.lag = trust.Lag{Concerned: true, Stragglers: []string{"Deployment/shop/web"}, LoadTime: 20 * time.Second}
	if got := advance(); !got.InTrust() || !slices.Equal(got.Waiting.Stragglers, f.reader.lag.Stragglers) {
		t.Fatalf("while a member lacks the root it is %+v", got)
	}
	f.Jump(10 * time.Second)
	f.reader.lag.Stragglers = nil
	if got := advance(); !got.InTrust() || !got.Wake.Equal(f.Now().Add(20*time.Second)) {
		t.Errorf("while the member loads the root it is %+v", got)
	}
	f.Jump(20 * time.Second)
	if got := advance(); !got.Switched {
		t.Errorf("after the load time it is %+v", got)
	}
}

func TestProgressIsWhenTheStragglersLastBecameFewer(t *testing.T) {
	f := newFixture(t)
	start := f.Now()
	for _, step := range []struct {
		stragglers int
		since      time.Duration
	}{{2, 0}, {2, 0}, {3, 0}, {1, 3 * time.Second}, {0, 4 * time.Second}, {0, 4 * time.Second}} {
		f.reader.lag = trust.Lag{Concerned: true, Stragglers: []string{"Pod/shop/a", "Pod/shop/b", "Pod/shop/c"}[:step.stragglers]}
		if got := f.observe(rotation.Questions{Next: f.next}).Readers[0].Since.Sub(start); got != step.since {
			t.Errorf("after %s, with %d stragglers, the last progress was at %s, want %s", f.Now().Sub(start), step.stragglers, got, step.since)
		}
		f.Jump(time.Second)
	}
}

func TestAnAnswerIsForgottenOnceNoRotationAsksForIt(t *testing.T) {
	f := newFixture(t)
	f.reader.lag = trust.Lag{Concerned: true}
	sinceAfter := func(pause time.Duration) time.Time {
		f.Jump(pause)
		f.observe(rotation.Questions{Leaving: pki.Certificates{f.old}}) // another rotation's question
		return f.observe(rotation.Questions{Next: f.next}).Readers[0].Since
	}
	first := sinceAfter(0)
	for range 3 {
		if got := sinceAfter(kube.MaxSleep); !got.Equal(first) {
			t.Fatalf("the wait has begun again, at %s", got)
		}
	}
	if got := sinceAfter(2 * kube.MaxSleep); !got.Equal(f.Now()) {
		t.Errorf("the count of %s is still remembered", got)
	}
}

func TestPeersAreTheSecretsUnderTheOldRootAndTheirReaders(t *testing.T) {
	f := newFixture(t)
	f.addLeaf("lagging", f.old)
	f.addLeaf("ready", f.old, f.next)
	f.addLeaf("moved", f.next, f.old)
	f.Delete(f.addLeaf("orphaned", f.old))
	f.reader.lag = trust.Lag{Concerned: true, Stragglers: []string{"Deployment/shop/web"}}

	peers := f.observe(rotation.Questions{Next: f.next, PeersUnder: f.old}).Peers
	if want := []string{"Deployment/shop/web", "Secret/shop/lagging"}; !slices.Equal(peers.Stragglers, want) {
		t.Errorf("the stragglers are %q, want %q", peers.Stragglers, want)
	}
	if want := []trust.Origin{trust.FromSecret(client.ObjectKey{Namespace: "shop", Name: "ready"})}; !slices.Equal(f.reader.asked.Origins, want) {
		t.Errorf("the reader was asked about %v, want %v", f.reader.asked.Origins, want)
	}
}

func TestUsersAreSecretsAndReadersStillUnderARoot(t *testing.T) {
	f := newFixture(t)
	f.addLeaf("stuck", f.old, f.next)
	f.addLeaf("moved", f.next, f.old)
	f.reader.using = trust.Lag{Concerned: true, Stragglers: []string{"Deployment/shop/web"}, LoadTime: time.Hour}
	users := f.observe(rotation.Questions{Leaving: pki.Certificates{f.old}}).Users[pki.Fingerprint(f.old)]
	if want := []string{"Deployment/shop/web", "Secret/shop/stuck"}; !slices.Equal(users.Stragglers, want) || users.LoadTime != time.Hour {
		t.Errorf("the users are %+v, want %q and their load time", users, want)
	}
}

func TestDeadlinesCountFromTheFirstPassInAMode(t *testing.T) {
	f := newFixture(t)
	f.Jump(time.Hour)
	first := f.Now()
	f.observe(rotation.Questions{})
	f.Jump(time.Hour)
	if got := f.observe(rotation.Questions{}).Started; !got.Equal(first) {
		t.Errorf("it started at %s, want %s", got, first)
	}
	f.mode.changed()
	if got := f.observe(rotation.Questions{}).Started; !got.Equal(f.Now()) {
		t.Errorf("after a change of mode it started at %s, want %s", got, f.Now())
	}
}
