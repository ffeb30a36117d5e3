package reissue

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

var testNow = time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)

// issue makes a leaf under parent, or a root if that is nil.
func issue(t *testing.T, name string, parent *pki.KeyPair) pki.KeyPair {
	t.Helper()
	key, err := cmpki.GenerateEd25519PrivateKey()
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, PublicKey: key.Public(), NotBefore: testNow, NotAfter: testNow.Add(time.Hour),
		IsCA: parent == nil, BasicConstraintsValid: true,
	}
	pair := pki.KeyPair{Key: key}
	if parent == nil {
		pair.Chain, err = pki.SelfSign(template, key)
	} else {
		pair.Chain, err = parent.Sign(template)
	}
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

func TestLag(t *testing.T) {
	old, next := issue(t, "old", nil), issue(t, "next", nil)
	leaf := issue(t, "leaf", &old)
	key, err := cmpki.EncodePKCS8PrivateKey(leaf.Key)
	if err != nil {
		t.Fatal(err)
	}
	one, both := pki.Certificates{old.Chain.Root()}, pki.Certificates{old.Chain.Root(), next.Chain.Root()}
	steady := rotation.IssuingCA{Chain: old.Chain}
	published := rotation.IssuingCA{Chain: old.Chain, History: rotation.RootHistory{Pending: []rotation.DatedRoot{{Root: next.Chain.Root()}}}}
	switched := rotation.IssuingCA{Chain: next.Chain, History: rotation.RootHistory{Previous: []rotation.DatedRoot{{Root: old.Chain.Root()}}}}
	distrusted := rotation.IssuingCA{Chain: next.Chain, History: rotation.RootHistory{Distrusted: rotation.DistrustedRoots{}.With(old.Chain.Root())}}

	for name, tc := range map[string]struct {
		ca             rotation.IssuingCA
		held           pki.Certificates
		follow, issuer string
		want           rotation.Step
	}{
		"up to date":                {ca: steady, held: one},
		"a root is published":       {ca: published, held: one, want: rotation.Trust},
		"and has arrived":           {ca: published, held: both},
		"the issuer has switched":   {ca: switched, held: both, want: rotation.Switch},
		"a root too many":           {ca: steady, held: both, want: rotation.Retire},
		"opted out":                 {ca: switched, held: one, follow: "false"},
		"opted out, but distrusted": {ca: distrusted, held: one, follow: "false", want: rotation.Switch},
		"opted out, with a distrusted root left over": {ca: rotation.IssuingCA{Chain: old.Chain, History: rotation.RootHistory{Distrusted: rotation.DistrustedRoots{}.With(next.Chain.Root())}}, held: both, follow: "false", want: rotation.Retire},
		"moving to another's issuer":                  {ca: switched, held: one, issuer: "other"},
	} {
		crt := &cmapi.Certificate{
			ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: map[string]string{certletv1.FollowCAAnnotation: tc.follow}},
			Spec:       cmapi.CertificateSpec{IssuerRef: issuerref.Default},
		}
		crt.Spec.IssuerRef.Name += tc.issuer
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
				cmapi.CertificateNameKey: crt.Name, cmapi.IssuerNameAnnotationKey: issuerref.Default.Name,
				cmapi.IssuerKindAnnotationKey: issuerref.Default.Kind, cmapi.IssuerGroupAnnotationKey: issuerref.Default.Group,
			}},
			Data: map[string][]byte{"tls.key": key, "tls.crt": pki.PEM(leaf.Chain.Leaf()), "ca.crt": tc.held.PEM()},
		}
		var got rotation.Step
		if due := (facts{crt: crt, current: tlssecret.Read(secret), ca: &tc.ca, told: tc.ca.History.Distrusts()}).dueStep(); due != nil {
			got = due.Step
		}
		if got != tc.want {
			t.Errorf("%s: the step is %q, want %q", name, got, tc.want)
		}
	}
}

func TestAFightOverTheRootsSlowsDown(t *testing.T) {
	roots, other := pki.Certificates(issue(t, "a", nil).Chain), pki.Certificates(issue(t, "b", nil).Chain)
	now := testNow
	var p reissueAttempts
	for round, want := range []time.Duration{5 * time.Second, 10 * time.Second, 20 * time.Second} {
		p.lagging(roots, now)
		p.asked(now)
		if wait := p.next.Sub(now); wait != want || !p.since.Equal(now) || p.contested() != (round == 2) {
			t.Errorf("round %d: waits %s, want %s; %+v", round, wait, want, p)
		}
		p.caughtUp()
		now = p.next
	}

	now = now.Add(2 * time.Hour)
	p.lagging(roots, now)
	if !p.next.IsZero() || p.contested() {
		t.Errorf("after a long rest: %+v", p)
	}
	p.asked(now)
	if p.lagging(other, now); !p.next.IsZero() {
		t.Errorf("a rotation's next step waits until %s", p.next)
	}
}
