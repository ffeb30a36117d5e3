package certimport_test

import (
	"context"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/controller/certimport"
	"github.com/certlet/certlet/internal/controller/inject"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/test/sim"
)

const (
	dnsName = "shop.example.com"
	day     = 24 * time.Hour
	settle  = 3 * time.Minute
)

// store is an importsource.Store with one Source, which counts its calls.
type store struct {
	held *acmtest.Issued
	// beforeExport, if set, replaces held between the two calls of the next poll that exports.
	beforeExport   *acmtest.Issued
	fault          error
	polls, exports int
	// queue is how long each poll waits for its turn.
	queue time.Duration
	turns int
}

func (s *store) Turn(_ *certletv1.CertificateImport, _ *corev1.Secret, now time.Time) time.Time {
	s.turns++
	return now.Add(s.queue)
}

func (s *store) Open(context.Context, *certletv1.CertificateImport, *corev1.Secret) (importsource.Source, error) {
	return s, nil
}

func (s *store) published() importsource.Published {
	return importsource.Published{ID: "id", Leaf: s.held.PEM(), Chain: s.held.ChainPEM()}
}

func (s *store) Current(context.Context) (importsource.Published, error) {
	s.polls++
	return s.published(), s.fault
}

func (s *store) Export(context.Context, string) (importsource.Published, crypto.Signer, error) {
	s.exports++
	if s.beforeExport != nil {
		s.held, s.beforeExport = s.beforeExport, nil
	}
	return s.published(), s.held.Key, nil
}

// mode is that of a certlet which injects, once it has found that out.
type mode struct {
	ready     chan struct{}
	listeners []func()
}

func (m *mode) Ready() <-chan struct{}   { return m.ready }
func (m *mode) OnChange(listener func()) { m.listeners = append(m.listeners, listener) }
func (m *mode) Standalone() bool         { return m.Injecting() }

func (m *mode) Injecting() bool {
	select {
	case <-m.ready:
		return true
	default:
		return false
	}
}

func (m *mode) decide() {
	close(m.ready)
	for _, listener := range m.listeners {
		listener()
	}
}

// shop is a simulated cluster with the injector, one hourly import, and a target that
// follows its Secret.
type shop struct {
	*sim.Cluster
	t       *testing.T
	source  store
	mode    mode
	process *kube.Cluster
	imp     *certletv1.CertificateImport
	secret  *corev1.Secret
	target  *admissionv1.ValidatingWebhookConfiguration
}

// newShop has created only the target.
func newShop(t *testing.T, once bool) *shop {
	name := metav1.ObjectMeta{Namespace: "test", Name: "shop"}
	s := &shop{
		t: t, secret: &corev1.Secret{ObjectMeta: name},
		imp: &certletv1.CertificateImport{ObjectMeta: name, Spec: certletv1.CertificateImportSpec{SecretName: "shop", ACM: &certletv1.ACMSource{}}},
		target: &admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: map[string]string{cmapi.WantInjectFromSecretAnnotation: "test/shop"}},
			Webhooks:   []admissionv1.ValidatingWebhook{{Name: dnsName}},
		},
	}
	s.mode.ready = make(chan struct{})
	s.mode.decide()
	s.Cluster = sim.New(t, func(c *kube.Cluster) []kube.Loop {
		s.process, s.mode.listeners = c, nil
		secrets := tlssecret.NewStore(c)
		injector, index := inject.New(inject.Options{
			Cluster: c, Mode: &s.mode, Secrets: secrets, Targets: target.NewStore(c),
			Resolver: &signer.Resolver{Cluster: c, Authorities: &authority.Store{Cluster: c, Namespace: "certlet"}, ClusterResourceNamespace: "certlet"},
		})
		surveyor := trust.NewSurveyor(c, &s.mode, settle, nil, index)
		importer, _ := certimport.New(c, certimport.Options{
			Mode: &s.mode, Secrets: secrets, Surveyor: surveyor, AmbientNamespaces: []string{"test"}, Once: once,
			Store: &s.source,
		})
		return []kube.Loop{injector, importer, surveyor.Loop()}
	})
	s.Create(s.target)
	return s
}

// importing is a shop whose first certificate has been imported and injected.
func importing(t *testing.T) *shop {
	s := newShop(t, false)
	s.start()
	return s
}

func (s *shop) start() {
	s.source.held = s.issue(s.newRoot(), 30*day)
	s.Create(s.imp)
	s.Run(0)
	s.wantServed(s.source.held)
	s.Edit(s.secret, func() { s.secret.Annotations[cmapi.AllowsInjectionFromSecretAnnotation] = "true" })
	s.Run(time.Minute)
	s.source.turns, s.source.polls, s.source.exports, s.Events = 0, 0, 0, nil
}

func (s *shop) newRoot() *acmtest.Issued { return s.rootWith(acmtest.NewKey()) }

func (s *shop) rootWith(key crypto.Signer) *acmtest.Issued {
	return (*acmtest.Issued)(nil).Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Root"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: s.Now().Add(-time.Hour), NotAfter: s.Now().Add(365 * day),
	}, key)
}

func (s *shop) issue(root *acmtest.Issued, lifetime time.Duration) *acmtest.Issued {
	return root.Sign(&x509.Certificate{DNSNames: []string{dnsName}, NotBefore: s.Now().Add(-time.Hour), NotAfter: s.Now().Add(lifetime)}, acmtest.NewKey())
}

// offer puts a certificate in the source, and has the import poll with no time passing.
func (s *shop) offer(next *acmtest.Issued) *acmtest.Issued {
	s.source.held = next
	s.Edit(s.imp, func() { s.imp.Spec.ACM.ARN += "x" })
	s.Run(0)
	return next
}

func (s *shop) offerNewRoot() *acmtest.Issued { return s.offer(s.issue(s.newRoot(), 30*day)) }

func (s *shop) content() tlssecret.Content {
	s.Read(s.secret)
	return tlssecret.Read(s.secret)
}

func (s *shop) bundle() pki.Certificates {
	s.Read(s.target)
	roots, _ := pki.ParseCertificates(s.target.Webhooks[0].ClientConfig.CABundle) // none if it is empty
	return roots
}

// watchTrust fails the test at any write after which the target rejects the Secret's certificate.
func (s *shop) watchTrust() {
	s.OnWrite = func(change sim.Change) {
		roots := x509.NewCertPool()
		for _, root := range s.bundle() {
			roots.AddCert(root)
		}
		if _, err := s.content().Leaf().Verify(x509.VerifyOptions{Roots: roots, DNSName: dnsName, CurrentTime: s.Now()}); err != nil {
			s.t.Fatalf("after a write of %s: %v", change.Key, err)
		}
	}
}

func (s *shop) wantServed(want *acmtest.Issued) {
	s.t.Helper()
	if got := s.content().Leaf(); !want.Certificate.Equal(got) {
		s.t.Fatalf("the Secret does not hold the certificate that it should; the import has %q", s.conditions())
	}
}

// conditions lists the import's conditions as TYPE=STATUS/REASON.
func (s *shop) conditions() string {
	s.Read(s.imp)
	var all []string
	for _, kind := range []string{certletv1.ConditionReady, certletv1.ConditionRotating} {
		if c := meta.FindStatusCondition(s.imp.Status.Conditions, kind); c != nil {
			all = append(all, kind+"="+string(c.Status)+"/"+c.Reason)
		}
	}
	return strings.Join(all, " ")
}

func (s *shop) wantConditions(want string) {
	s.t.Helper()
	if got := s.conditions(); got != want {
		s.t.Errorf("the conditions are %q, want %q", got, want)
	}
}

func (s *shop) wantExports(want int) {
	s.t.Helper()
	if s.source.exports != want {
		s.t.Errorf("%d exports, want %d", s.source.exports, want)
	}
}

// wantEvents checks the reasons of the import's Events.
func (s *shop) wantEvents(want ...string) {
	s.t.Helper()
	var got []string
	for _, event := range s.Events {
		if event.Object.Kind == certletv1.CertificateImportKind {
			got = append(got, event.Reason)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the Events are %q, want %q", got, want)
	}
}
