package doctor

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/test/harness"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Must(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

const (
	host = "hook.shop.svc"
	day  = 24 * time.Hour
	year = 365 * day
)

// now is far from the wall clock, so that reading that clock fails a test.
var now = time.Date(2041, time.March, 5, 12, 0, 0, 0, time.UTC)

// scene starts as a healthy webhook with one pod and one mounted Secret. Each test breaks it.
type scene struct {
	t *testing.T
	*Target
	*Entry
	ca, leaf *harness.KeyPair
	// cluster is what surrounds the webhook.
	cluster Cluster
}

func (s *scene) diagnose(now time.Time) Result {
	return newJudge(s.cluster, now).checkTarget(*s.Target)
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, Target: &Target{Kind: "ValidatingWebhookConfiguration", Name: "shop", Created: now.Add(-10 * day), Entries: []Entry{{
		Webhook: "a.example.com",
		Backend: Backend{
			Host: host, Route: RouteEndpoints, Service: inShop("hook"), Port: 443,
			PodLabels: map[string]string{"app": "hook"}, NamespaceLabels: map[string]string{"kubernetes.io/metadata.name": "shop"},
			Secrets: []Secret{{NamespacedName: inShop("tls"), Mounted: true, Written: now.Add(-10 * day)}},
		},
	}}}}
	s.Entry = &s.Entries[0]
	s.ca = s.newCA("shop-ca", -10*day, 10*year)
	s.leaf = s.issue(s.ca, -10*day, year, host)
	s.trust(s.ca)
	s.deploy(s.leaf)
	return s
}

func inShop(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "shop", Name: name}
}

func authority(name string, from, until time.Duration) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(from), NotAfter: now.Add(until),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

func (s *scene) newCA(name string, from, until time.Duration) *harness.KeyPair {
	return harness.Sign(s.t, nil, authority(name, from, until))
}

func (s *scene) issue(ca *harness.KeyPair, from, until time.Duration, names ...string) *harness.KeyPair {
	return harness.Sign(s.t, ca, &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, NotBefore: now.Add(from), NotAfter: now.Add(until), DNSNames: names,
	})
}

func (s *scene) trust(cas ...*harness.KeyPair) {
	s.Bundle = nil
	for _, ca := range cas {
		s.Bundle = append(s.Bundle, ca.CertPEM...)
	}
}

func (s *scene) secret() *Secret { return &s.Backend.Secrets[0] }

func (s *scene) store(chain ...*harness.KeyPair) { s.secret().Chains = paired(chain...) }

func (s *scene) serve(chain ...*harness.KeyPair) {
	s.Backend.Pods = []Pod{{Name: "hook-1", Served: certificates(chain...)}}
}

func (s *scene) deploy(chain ...*harness.KeyPair) {
	s.store(chain...)
	s.serve(chain...)
}

func (s *scene) unreachable() {
	s.Backend.Pods[0].Served = nil
	s.Backend.Gaps = []Gap{{Action: "port-forward to pods in shop", Error: "forbidden.", Right: "create pods/portforward in shop"}}
}

// manage gives the Secret a Ready Certificate that is due for renewal after the given time.
func (s *scene) manage(renewal time.Duration) *Certificate {
	c := &Certificate{Certificate: &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "serving"},
		Spec:       cmapi.CertificateSpec{SecretName: "tls", IssuerRef: cmmeta.IssuerReference{Name: "ca"}},
		Status: cmapi.CertificateStatus{
			RenewalTime: &metav1.Time{Time: now.Add(renewal)},
			Conditions:  []cmapi.CertificateCondition{{Type: cmapi.CertificateConditionReady, Status: cmmeta.ConditionTrue}},
		},
	}}
	s.secret().Certificate, s.secret().CertificateName = c, c.Name
	return c
}

// inject asks for the CA of the Secret's Certificate.
func (s *scene) inject() {
	s.manage(100 * day)
	s.secret().Injected, s.secret().CA = true, certificates(s.ca)
	s.Injection = asking(target.Validating, cmapi.WantInjectAnnotation, "shop/serving")
	s.Injection.Secret = s.secret()
}

func certificates(pairs ...*harness.KeyPair) []*x509.Certificate {
	var chain []*x509.Certificate
	for _, pair := range pairs {
		chain = append(chain, pair.Certificate)
	}
	return chain
}

func paired(chain ...*harness.KeyPair) []Chain {
	return []Chain{{Key: "tls.crt", Certificates: certificates(chain...), Pairing: KeyMatches}}
}

// verdict is what a test expects: every finding as "status Reason", in order and with commas
// between, and phrases that the summary, causes and fixes must hold.
type verdict struct {
	findings string
	says     []string
}

func want(findings string, says ...string) verdict { return verdict{findings, says} }

func (v verdict) check(t *testing.T, results ...Result) {
	t.Helper()
	var found, text []string
	for _, result := range results {
		text = append(text, result.Summary)
		for _, f := range result.Findings {
			found, text = append(found, string(f.Status)+" "+string(f.Reason)), append(text, f.Cause, f.Fix)
			if f.Cause == "" || f.Fix == "" {
				t.Errorf("%s lacks a cause or a fix", f.Reason)
			}
		}
	}
	all := strings.Join(text, "\n")
	if join(found) != v.findings {
		t.Errorf("found %q, want %q:\n%s", join(found), v.findings, all)
	}
	for _, phrase := range slices.DeleteFunc(slices.Clone(v.says), func(p string) bool { return strings.Contains(all, p) }) {
		t.Errorf("%q is missing from:\n%s", phrase, all)
	}
}

type cases map[string]struct {
	plant func(*scene)
	want  verdict
}

// runWhole is run for the report on the scene's cluster, which has the webhook only if the case adds it.
func (cases cases) runWhole(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c.plant(s)
			c.want.check(t, Diagnose(s.cluster, now).Results...)
		})
	}
}

func (cases cases) run(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c.plant(s)
			c.want.check(t, s.diagnose(now))
		})
	}
}

// asking is what an object of the kind asks for with one annotation.
func asking(kind target.Kind, annotation, value string) *Injection {
	object := &metav1.ObjectMeta{Namespace: "shop", Annotations: map[string]string{annotation: value}}
	return &Injection{Injection: kind.Injections(object, false)[0]}
}
