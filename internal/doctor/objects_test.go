package doctor

import (
	"fmt"
	"slices"
	"testing"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/target"
)

var shopIssuer = Object{"Issuer", "shop", "ca"}

func readyIssuer(name Object) Issuer {
	return Issuer{Object: name, Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}}
}

func brokenIssuer(name Object) Issuer {
	return Issuer{Object: name, Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionFalse, Reason: "NoKey", Message: "it is gone"}}}
}

func TestObjectsThatAreNotReady(t *testing.T) {
	issuer := func(i Issuer) func(*scene) { return func(s *scene) { s.cluster.Issuers = []Issuer{i} } }
	certificate := func(change func(*Certificate)) func(*scene) {
		return func(s *scene) {
			s.cluster.Certificates = []Certificate{*s.manage(day)}
			change(&s.cluster.Certificates[0])
		}
	}
	imported := func(status string) func(*scene) {
		return func(s *scene) {
			s.cluster.Imports = []certletv1.CertificateImport{parse[certletv1.CertificateImport](s.t,
				`{metadata: {namespace: shop, name: edge}, spec: {secretName: tls}, status: {conditions: [{type: Ready, status: "`+status+`", message: denied}]}}`)}
		}
	}
	expiring := readyIssuer(DefaultIssuer)
	expiring.Conditions = append(expiring.Conditions, metav1.Condition{Type: certletv1.ConditionCAExpiring, Status: metav1.ConditionTrue, Message: "ends in May"})
	cases{
		"a Ready issuer":           {issuer(readyIssuer(shopIssuer)), want("")},
		"a broken issuer":          {issuer(brokenIssuer(shopIssuer)), want("failing IssuerNotReady", "NoKey: it is gone", "-n shop describe issuer ca")},
		"an issuer with no status": {issuer(Issuer{Object: DefaultIssuer}), want("failing IssuerNotReady", "has no status")},
		"a CA near its end":        {issuer(expiring), want("warning SuppliedCA", "ends in May")},
		"a Ready Certificate":      {certificate(func(*Certificate) {}), want("")},
		"a stuck Certificate":      {certificate(func(c *Certificate) { c.Status.Conditions[0].Status = cmmeta.ConditionFalse }), want("failing StuckCertificate")},
		"a renewal to be refused": {certificate(func(c *Certificate) {
			c.Status.Conditions = append(c.Status.Conditions, c.Status.Conditions[0])
			c.Status.Conditions[1].Type, c.Status.Conditions[1].Status = certletv1.ConditionRenewable, cmmeta.ConditionFalse
		}), want("failing StuckCertificate", "cannot be renewed")},
		"a Ready import": {imported("True"), want("")},
		"a stuck import": {imported("False"), want("failing StuckImport", "denied")},
	}.runWhole(t)
}

func TestSecretThatNothingRenews(t *testing.T) {
	inUse := func(from, until time.Duration, change func(*scene)) func(*scene) {
		return func(s *scene) {
			s.store(s.issue(s.ca, from, until, host))
			change(s)
			s.cluster.Secrets = []SecretInUse{{Secret: *s.secret(), Users: []Object{{"Ingress", "shop", "front"}}}}
		}
	}
	byHand := func(*scene) {}
	orphan := func(s *scene) { s.secret().CertificateName = "serving" }
	cases{
		"its Certificate is there": {inUse(-80*day, day, func(s *scene) { s.cluster.Certificates = []Certificate{*s.manage(time.Hour)} }), want("")},
		"its Certificate is gone":  {inUse(-day, 80*day, orphan), want("warning NotRenewed", "Ingress shop/front", "Certificate serving, which is gone")},
		"and its end is near":      {inUse(-80*day, day, orphan), want("failing NotRenewed")},
		"its import is gone":       {inUse(-day, year, func(s *scene) { s.secret().ImportName, s.cluster.ImportsKnown = "edge", true }), want("warning NotRenewed", "CertificateImport edge")},
		"imports are hidden":       {inUse(-day, year, func(s *scene) { s.secret().ImportName = "edge" }), want("")},
		"Certificates are hidden": {inUse(-day, year, func(s *scene) {
			orphan(s)
			s.cluster.Unlisted = map[string]Gap{"Certificate": {Action: "list"}}
		}), want("unchecked CheckPrevented")},
		"a replicated copy": {inUse(-day, year, func(s *scene) {
			original := s.manage(day)
			original.Namespace, original.Status.NotAfter = "edge", &metav1.Time{Time: now.Add(year)}
			s.cluster.Certificates = []Certificate{*original}
		}), want("")},
		"made by hand":               {inUse(-day, year, byHand), want("")},
		"by hand, in its last month": {inUse(-year, 20*day, byHand), want("warning NotRenewed", "No Certificate or CertificateImport")},
		"by hand, and expired":       {inUse(-year, -day, byHand), want("failing NotRenewed", "expired at")},
		"an operator's, for a day":   {inUse(-time.Hour, 23*time.Hour, byHand), want("")},
	}.runWhole(t)
}

func TestConfigMaps(t *testing.T) {
	holding := func(change func(*scene, *ConfigMap)) func(*scene) {
		return func(s *scene) {
			m := ConfigMap{NamespacedName: inShop("roots"), Origin: DefaultIssuer, Roots: certificates(s.ca), Wanted: certificates(s.ca)}
			change(s, &m)
			s.cluster.ConfigMaps = []ConfigMap{m}
		}
	}
	distrustIn := func(reach string) func(*scene) {
		return holding(func(s *scene, _ *ConfigMap) {
			s.cluster.Announcements = []Announcement{{reach, rotation.Distrusts{Distrusted: rotation.DistrustedRoots{}.With(s.ca.Certificate)}}}
		})
	}
	cases{
		"in step":            {holding(func(*scene, *ConfigMap) {}), want("")},
		"an unknown origin":  {holding(func(_ *scene, m *ConfigMap) { m.Wanted = nil }), want("")},
		"no signing root":    {holding(func(_ *scene, m *ConfigMap) { m.Roots = nil }), want("failing StaleBundle", "CN=shop-ca", "describe certletclusterissuer default")},
		"no next root":       {holding(func(s *scene, m *ConfigMap) { m.Wanted = certificates(s.ca, s.newCA("next", 0, year)) }), want("warning StaleBundle", "CN=next")},
		"a distrusted root":  {distrustIn(""), want("failing StaleBundle", "distrusted root")},
		"another's distrust": {distrustIn("elsewhere"), want("")},
		"not published":      {holding(func(_ *scene, m *ConfigMap) { m.Missing = true }), want("warning NoConfigMap")},
		"someone else's":     {holding(func(_ *scene, m *ConfigMap) { m.Foreign = true }), want("warning ConfigMapTaken")},
		"injected from a typo": {holding(func(_ *scene, m *ConfigMap) {
			m.Injection, m.Roots = asking(target.ConfigMap, certletv1.InjectAnnotation, "typo"), nil
			m.Injection.Dangling = true
		}), want("failing BrokenInjection", "inject=typo")},
	}.runWhole(t)
}

func TestOneCauseIsOneFinding(t *testing.T) {
	// twice adds the webhook, and a second kind of target with the same server.
	twice := func(s *scene) {
		s.cluster.Targets = []Target{*s.Target, *s.Target}
		s.cluster.Targets[1].Kind = "MutatingWebhookConfiguration"
	}
	unissued := func(s *scene) *Certificate {
		s.inject()
		s.Bundle, s.Backend.Pods, s.secret().Missing, s.secret().Chains, s.secret().CA = nil, nil, true, nil, nil
		s.secret().Certificate.Status.Conditions = nil
		return s.secret().Certificate
	}
	for name, c := range map[string]struct {
		plant func(*scene)
		want  []string
	}{
		"an expired certificate": {func(s *scene) { s.deploy(s.issue(s.ca, -2*day, -day, host)) }, []string{"MutatingWebhookConfiguration shop Expired +1"}},
		"an injector that lags": {func(s *scene) {
			s.inject()
			s.trust(s.newCA("other", -day, year))
		}, []string{"MutatingWebhookConfiguration shop WrongCA +1"}},
		"two causes": {func(s *scene) {
			s.Bundle, s.Backend.Route, s.Backend.Pods = nil, RouteNoService, nil
		}, []string{"MutatingWebhookConfiguration shop EmptyBundle +1", "MutatingWebhookConfiguration shop NoService +1"}},
		"a stopped controller": {func(s *scene) {
			s.install(lease.Stopped, "spec: {replicas: 0}")
			s.cluster.Controller.NoCertManager = true
			s.cluster.Certificates, s.cluster.Issuers = []Certificate{*unissued(s)}, []Issuer{{Object: shopIssuer}}
		}, []string{"Deployment certlet/certlet ControllerDown +4"}},
		"a stopped controller, and a Certificate of cert-manager's": {func(s *scene) {
			s.install(lease.Stopped, "spec: {replicas: 0}")
			s.cluster.Certificates = []Certificate{*unissued(s)}
		}, []string{"Certificate shop/serving StuckCertificate +2", "Deployment certlet/certlet ControllerDown +0"}},
		"an absent issuer": {func(s *scene) {
			unissued(s).IssuerMissing = true
			s.cluster.Certificates, s.cluster.Issuers = []Certificate{*s.secret().Certificate}, []Issuer{{Object: shopIssuer, Missing: true}}
		}, []string{"Issuer shop/ca NoIssuer +3"}},
		"an issuer that waits for its own Certificate": {func(s *scene) {
			unissued(s).IssuerNotReady = "no key"
			s.cluster.Certificates, s.cluster.Issuers = []Certificate{*s.secret().Certificate}, []Issuer{brokenIssuer(shopIssuer)}
			s.cluster.Issuers[0].CASecret = inShop("tls")
		}, []string{"Certificate shop/serving StuckCertificate +3"}},
		"published ConfigMaps": {func(s *scene) {
			for _, namespace := range []string{"a", "b", "c"} {
				key := types.NamespacedName{Namespace: namespace, Name: "roots"}
				s.cluster.ConfigMaps = append(s.cluster.ConfigMaps, ConfigMap{NamespacedName: key, Origin: DefaultIssuer, Wanted: certificates(s.ca)})
			}
		}, []string{"ConfigMap a/roots StaleBundle +2"}},
	} {
		s := newScene(t)
		c.plant(s)
		twice(s)
		var got []string
		for _, cause := range Diagnose(s.cluster, now).Causes() {
			got = append(got, fmt.Sprintf("%s %s +%d", cause.Lead.Object, cause.Lead.Reason, len(cause.Others)))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
