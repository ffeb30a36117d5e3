package doctor

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/target"
)

func TestRoute(t *testing.T) {
	via := func(route Route) func(*scene) {
		return func(s *scene) { s.Backend.Route, s.Backend.Pods = route, nil }
	}
	certManager := func(route Route, stopped bool) func(*scene) {
		return func(s *scene) {
			via(route)(s)
			s.Webhook, s.CertManagerStopped = mode.WebhookName, stopped
		}
	}
	const removal = "kubectl delete --ignore-not-found validatingwebhookconfiguration,mutatingwebhookconfiguration shop"
	cases{
		"no Service":        {via(RouteNoService), want("failing NoService", "shop/hook does not exist")},
		"no such port":      {via(RouteNoPort), want("failing NoService", "no port 443")},
		"no endpoints":      {via(RouteEndpoints), want("failing NoEndpoints", "selector")},
		"an ExternalName":   {via(RouteExternalName), want("unchecked OutOfReach")},
		"the API server":    {func(s *scene) { via(RouteLoopback)(s); s.Bundle = nil }, want("unchecked OutOfReach")},
		"a bare address":    {func(s *scene) { s.Backend.Addresses = []string{"192.0.2.1"} }, want("unchecked OutOfReach", "192.0.2.1")},
		"no port-forward":   {(*scene).unreachable, want("unchecked CheckPrevented")},
		"an unread release": {func(s *scene) { s.Gaps = []Gap{{Action: "read", Error: "timeout"}} }, want("unchecked CheckPrevented")},
		"unavailable":       {func(s *scene) { s.Unavailable = "FailedDiscoveryCheck" }, want("failing Unavailable")},
		"unavailable for a known reason": {func(s *scene) {
			s.Unavailable, s.Bundle = "FailedDiscoveryCheck", nil
		}, want("failing EmptyBundle")},

		"cert-manager's Service is gone":      {certManager(RouteNoService, false), want("failing LeftoverWebhook", removal)},
		"cert-manager's pods are gone":        {certManager(RouteEndpoints, true), want("failing LeftoverWebhook", removal)},
		"only cert-manager's webhook is down": {certManager(RouteEndpoints, false), want("failing NoEndpoints")},
		"only cert-manager's webhook is up": {func(s *scene) {
			s.Webhook, s.CertManagerStopped = mode.WebhookName, true
		}, want("warning LeftoverWebhook", removal)},
	}.run(t)
}

func TestInjection(t *testing.T) {
	cases{
		"sound": {(*scene).inject, want("")},
		"names no Certificate": {func(s *scene) {
			s.Injection = asking(target.Validating, cmapi.WantInjectAnnotation, "shop/typo")
			s.Injection.Dangling = true
		}, want("warning BrokenInjection", "inject-ca-from=shop/typo names nothing")},
		"names a kind that only a ConfigMap may": {func(s *scene) {
			s.Injection = asking(target.Validating, certletv1.InjectAnnotation, "CertletIssuer/own")
		}, want("warning BrokenInjection", "is malformed", "only a ConfigMap can name")},
		"no ca.crt": {func(s *scene) {
			s.inject()
			s.Bundle, s.secret().CA = nil, nil
		}, want("failing EmptyBundle, failing BrokenInjection", "no certificate in ca.crt")},
		"another Certificate's Secret": {func(s *scene) {
			s.inject()
			s.secret().CertificateName = "rival"
		}, want("warning BrokenInjection", "not issued for that Certificate")},
		"a Secret that has not opted in": {func(s *scene) {
			s.inject()
			s.Injection.Annotation = cmapi.WantInjectFromSecretAnnotation
		}, want("warning BrokenInjection", "secret tls cert-manager.io/allow-direct-injection=true")},
	}.run(t)
}

func TestManagers(t *testing.T) {
	certlet, helm := Manager{Name: "certlet", OwnsBundle: true}, Manager{Name: "helm", Applies: true, OwnsBundle: true}
	written := func(bundles map[string][]byte, managers ...Manager) func(*scene) {
		return func(s *scene) {
			s.inject()
			s.Managers, s.Manifests = managers, []Manifest{{Location: "Helm release shop/hook", Bundles: bundles}}
		}
	}
	besideCainjector := func(inject string) func(*scene) {
		return func(s *scene) {
			written(nil, certlet, Manager{Name: "cert-manager-cainjector", Applies: true, OwnsBundle: true})(s)
			s.install(lease.Running, "spec: {template: {spec: {containers: [{name: certlet, args: [run, --inject="+inject+"]}]}}}")
		}
	}
	cases{
		"the injector alone":  {written(nil, certlet, Manager{Name: "helm", Applies: true}), want("")},
		"Helm alone":          {func(s *scene) { s.Managers = []Manager{helm} }, want("")},
		"Helm owns the field": {written(nil, helm), want("warning CompetingManager", "field manager helm")},
		"Helm has just put its placeholder back": {func(s *scene) {
			written(nil, helm)(s)
			s.Bundle = []byte("\n")
		}, want("failing PlaceholderBundle, failing CompetingManager")},
		"the release holds a placeholder": {
			written(map[string][]byte{"a.example.com": {}}, certlet),
			want("warning CompetingManager", "Helm release shop/hook", "unforced server-side apply", "--force-conflicts"),
		},
		"the release holds one for a webhook that is gone": {written(map[string][]byte{"b.example.com": {}}, certlet), want("")},
		"two injectors":             {besideCainjector("always"), want("warning CompetingManager", "certlet, cert-manager-cainjector")},
		"cainjector has taken over": {besideCainjector("auto"), want("")},
	}.run(t)
}

func TestEvents(t *testing.T) {
	reported := func(reason string, ago time.Duration) func(*scene) {
		return func(s *scene) { s.Warnings = []Event{{Reason: reason, Message: "see here", Last: now.Add(-ago)}} }
	}
	cases{
		"a fight":           {reported("Contested", time.Minute), want("warning CompetingManager", "see here")},
		"a fight long over": {reported("Contested", time.Hour), want("")},
		"a settled refusal": {reported("UnresolvedReference", time.Minute), want("")},
		"a refusal": {func(s *scene) {
			reported("UnresolvedReference", time.Hour)(s)
			s.Bundle = nil
		}, want("failing EmptyBundle, failing BrokenInjection", "see here")},
	}.run(t)
}

func TestServerSideApplyIsExplainedWhereNoManifestIsStored(t *testing.T) {
	s := newScene(t)
	s.inject()
	s.Managers = []Manager{{Name: "certlet", OwnsBundle: true}, {Name: "argocd-controller", Applies: true}}
	report := Diagnose(Cluster{Targets: []Target{*s.Target}}, now)
	if report.Status != Healthy || len(report.Notes) != 1 || !strings.Contains(report.Notes[0], "apply by argocd-controller fails with a conflict") {
		t.Errorf("got %s with the notes %q", report.Status, report.Notes)
	}
	s.Manifests = []Manifest{{Location: "a release that sets no caBundle"}}
	if notes := Diagnose(Cluster{Targets: []Target{*s.Target}}, now).Notes; len(notes) > 0 {
		t.Errorf("the manifest is known to be sound, but got the notes %q", notes)
	}
}

func TestBlocksItself(t *testing.T) {
	on := func(op admissionv1.OperationType, resource string, change func(*scene)) func(*scene) {
		return func(s *scene) {
			s.Admission = &Admission{Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{op},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"*"}, Resources: []string{resource}},
			}}}
			if change != nil {
				change(s)
			}
		}
	}
	except := func(key, value string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{value}}}}
	}
	cases{
		"its Secret":   {on("UPDATE", "secrets", nil), want("warning BlocksItself", "its own Secret shop/tls", "values [shop]")},
		"its pods":     {on("CREATE", "pods/*", nil), want("warning BlocksItself", "its own pods")},
		"while broken": {on("*", "*", func(s *scene) { s.Bundle = nil }), want("failing EmptyBundle, failing BlocksItself", "shop/tls and the creation")},
		"a Secret yet to be made": {on("CREATE", "secrets", func(s *scene) {
			s.secret().Missing, s.secret().Chains = true, nil
		}), want("failing NoSecret, failing BlocksItself")},
		"the Secret of its injected Certificate": {on("CREATE", "secrets", func(s *scene) {
			s.inject()
			s.Bundle, s.secret().Missing, s.secret().Mounted, s.secret().Chains = nil, true, false, nil
		}), want("failing EmptyBundle, failing BlocksItself, failing BrokenInjection")},
		"perhaps": {on("*", "*", func(s *scene) {
			s.Bundle, s.Admission.Conditional = nil, true
		}), want("failing EmptyBundle, warning BlocksItself", "matchConditions")},
		"only new Secrets":   {on("CREATE", "secrets", nil), want("")},
		"only a subresource": {on("*", "pods/exec", nil), want("")},
		"another group":      {on("*", "*", func(s *scene) { s.Admission.Rules[0].APIGroups = []string{"apps"} }), want("")},
		"only cluster scope": {on("*", "*", func(s *scene) { s.Admission.Rules[0].Scope = new(admissionv1.ClusterScope) }), want("")},
		"fails open":         {on("*", "*", func(s *scene) { s.Admission.FailsOpen = true }), want("")},
		"exempt namespace": {on("*", "*", func(s *scene) {
			s.Admission.NamespaceSelector = except("kubernetes.io/metadata.name", "shop")
		}), want("")},
		"exempt pods": {on("*", "pods", func(s *scene) { s.Admission.ObjectSelector = except("app", "hook") }), want("")},
	}.run(t)
}

func TestStuckCertificate(t *testing.T) {
	managed := func(change func(*Certificate)) func(*scene) {
		return func(s *scene) { change(s.manage(100 * day)) }
	}
	issuing := func(status cmmeta.ConditionStatus, since time.Duration) func(*scene) {
		return managed(func(c *Certificate) {
			c.Status.Conditions = append(c.Status.Conditions, cmapi.CertificateCondition{
				Type: cmapi.CertificateConditionIssuing, Status: status, Message: "100%s denied", LastTransitionTime: &metav1.Time{Time: now.Add(-since)},
			})
		})
	}
	const stuck = "failing StuckCertificate"
	cases{
		"no controller":       {managed(func(c *Certificate) { c.Status.Conditions = nil }), want(stuck, "has no status")},
		"not Ready":           {managed(func(c *Certificate) { c.Status.Conditions[0].Status = cmmeta.ConditionFalse }), want(stuck, "is not Ready")},
		"failed":              {issuing(cmmeta.ConditionFalse, time.Second), want(stuck, "100%s denied")},
		"issuing for an hour": {issuing(cmmeta.ConditionTrue, time.Hour), want(stuck, "issuing since")},
		"waiting for trust":   {issuing(cmmeta.ConditionTrue, 4*time.Minute), want("")},
		"overdue":             {func(s *scene) { s.manage(-time.Hour) }, want(stuck, "nothing has begun")},
		"just due":            {func(s *scene) { s.manage(-time.Second) }, want("")},
		"unreadable":          {managed(func(c *Certificate) { c.Unreadable = "bad duration" }), want(stuck, "bad duration", "edit certificate serving")},
		"no issuer":           {managed(func(c *Certificate) { c.IssuerMissing = true }), want(stuck, "Create Issuer ca")},
		"a broken issuer":     {managed(func(c *Certificate) { c.IssuerNotReady = "no key" }), want(stuck, "not Ready: no key")},
	}.run(t)
}

func TestReport(t *testing.T) {
	broken, healthy := newScene(t), newScene(t)
	broken.Bundle, broken.Name = nil, "zebra"
	second := *broken.Entry
	second.Webhook = "b.example.com"
	broken.Entries = append(broken.Entries, second)

	cluster := Cluster{Targets: []Target{*healthy.Target}}
	if report := Diagnose(cluster, now); report.Status != Healthy || report.Prevented() {
		t.Errorf("a healthy target gave %+v", report)
	}
	cluster.Unlisted = map[string]Gap{"APIService": {Action: "list apiservices", Error: "forbidden."}}
	if report := Diagnose(cluster, now); report.Status != Unchecked || !report.Prevented() {
		t.Errorf("an unlisted kind gave %+v", report)
	}
	cluster.Targets = slices.Insert(cluster.Targets, 0, *broken.Target)
	report := Diagnose(cluster, now)
	last := report.Results[2]
	if report.Status != Failing || last.Name != "zebra" || len(last.Findings) != 1 || join(last.Findings[0].Webhooks) != "a.example.com, b.example.com" {
		t.Errorf("two webhooks with one fault gave %+v", report)
	}
}

func TestCommandKeepsWordsAsText(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "$(echo no)", "a;b", "*", "`echo no`"}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", command(append([]string{"printf", `%s\n`}, words...)...)).Output()
	if want := strings.Join(words, "\n") + "\n"; err != nil || string(output) != want {
		t.Errorf("the shell printed %q (%v), want %q", output, err, want)
	}
}
