package doctor

import (
	"crypto/x509"
	"encoding/base64"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/test/harness"
)

func TestHealthy(t *testing.T) {
	cases{
		"bundle, Secret and pod agree": {func(*scene) {}, want("", "1 pod serving Secret shop/tls, valid for 365d")},
		"self-signed": {func(s *scene) {
			own := s.issue(nil, -day, year, host)
			s.trust(own)
			s.deploy(own)
		}, want("")},
		"through an intermediate": {func(s *scene) {
			intermediate := harness.Sign(s.t, s.ca, authority("intermediate", -day, 2*year))
			s.deploy(s.issue(intermediate, -day, year, "*.shop.svc"), intermediate)
		}, want("")},
		"expired and foreign roots beside the right one": {func(s *scene) {
			s.trust(s.newCA("shop-ca", -year, -day), s.newCA("other", -day, year), s.ca)
		}, want("")},
		"a trusted intermediate, beside its expired root": {func(s *scene) {
			top := s.newCA("top", -year, -day)
			intermediate := harness.Sign(s.t, top, authority("intermediate", -year, 2*year))
			s.trust(top, intermediate)
			s.deploy(s.issue(intermediate, -day, year, host), intermediate)
		}, want("")},
		"the server keeps its certificate in no Secret": {func(s *scene) { s.Backend.Secrets = nil }, want("", "from no Secret")},
		"an unrelated certificate is mounted too": {func(s *scene) {
			s.store(s.issue(s.newCA("etcd", -year, -day), -year, -day, "etcd"))
		}, want("", "from no Secret")},
		"the injection names the CA's own Secret": {func(s *scene) {
			s.Backend.Secrets = append(s.Backend.Secrets, Secret{NamespacedName: inShop("ca"), Injected: true, Chains: paired(s.ca)})
		}, want("", "Secret shop/tls,")},
		"a one-hour certificate that is renewed in time": {func(s *scene) {
			s.deploy(s.issue(s.ca, -58*time.Minute, 2*time.Minute, host))
			s.manage(time.Minute)
		}, want("")},
	}.run(t)
}

func TestPodCertificates(t *testing.T) {
	servePodCertificate := func(s *scene, age time.Duration, names ...string) {
		s.Backend.PodCertificates = true
		s.serve(s.issue(s.ca, -age, time.Hour-age, names...))
	}
	cases{
		"its refresh is on the way": {func(s *scene) { s.Backend.Secrets = nil; servePodCertificate(s, 48*time.Minute, host) }, want("")},
		"its refresh is overdue":    {func(s *scene) { s.Backend.Secrets = nil; servePodCertificate(s, 52*time.Minute, host) }, want("warning ExpiresSoon")},
		"the Service is not listed": {func(s *scene) { s.Backend.Secrets = nil; servePodCertificate(s, 0) }, want("failing MissingName", "List hook in certlet.dev/services")},
		"the pods have left their Secret": {func(s *scene) {
			s.secret().Mounted, s.secret().Declared = false, true
			servePodCertificate(s, 0, host)
		}, want("")},
		"a client's Secret is mounted too, and no pod answers": {func(s *scene) {
			s.store(s.issue(s.ca, -day, year, "client"))
			servePodCertificate(s, 0, host)
			s.unreachable()
		}, want("unchecked CheckPrevented")},
	}.run(t)
}

func TestBundle(t *testing.T) {
	cases{
		"empty":           {func(s *scene) { s.Bundle = nil }, want("failing EmptyBundle", "certlet.dev/serving-secret")},
		"empty, injected": {func(s *scene) { s.inject(); s.Bundle = nil }, want("failing EmptyBundle", "certlet or cainjector is running")},
		"placeholder":     {func(s *scene) { s.Bundle = []byte("\n") }, want("failing PlaceholderBundle", "placeholder Cg==")},
		"encoded twice": {func(s *scene) {
			s.Bundle = base64.StdEncoding.AppendEncode(nil, s.Bundle)
		}, want("failing PlaceholderBundle", "encoded twice")},
		"a key in place of the CA": {func(s *scene) { s.Bundle = s.ca.KeyPEM }, want("failing PlaceholderBundle", "no PEM certificate")},
		"indented, which the API server cannot read": {func(s *scene) {
			s.Bundle = append([]byte("  "), s.Bundle...)
		}, want("failing PlaceholderBundle")},
		"not verified at all": {func(s *scene) {
			s.Bundle, s.SkipVerify = nil, true
			s.deploy(s.issue(nil, -year, -day, "localhost"))
		}, want("warning Unverified")},
		"expired, and no server to compare with": {func(s *scene) {
			s.trust(s.newCA("older", -year, -2*day), s.newCA("old", -year, -day))
			s.Backend = Backend{Host: "example.com", Route: RouteURL}
		}, want("failing Expired, unchecked OutOfReach", `"CN=old"`)},
		"empty for a public URL": {func(s *scene) {
			s.Bundle, s.Backend = nil, Backend{Host: "example.com", Route: RouteURL}
		}, want("unchecked OutOfReach")},
	}.run(t)
}

func TestWrongCA(t *testing.T) {
	cases{
		"genCA rendered again": {func(s *scene) {
			s.secret().Written = s.Created.Add(-time.Second)
			s.trust(s.newCA("shop-ca", -time.Hour, 10*year))
		}, want("failing WrongCA", "genCA")},
		"a Secret left by an earlier install": {func(s *scene) {
			s.Created = now.Add(-time.Hour)
			s.trust(s.newCA("shop-ca", -time.Hour, 10*year))
		}, want("failing WrongCA", "earlier install", "kubectl -n shop delete secret tls")},
		"the pods mount the old Secret, not the annotated one": {func(s *scene) {
			ca := s.newCA("certlet", -day, year)
			s.trust(ca)
			s.Backend.Secrets = append(s.Backend.Secrets, Secret{NamespacedName: inShop("new"), Declared: true, Chains: paired(s.issue(ca, -day, year, host))})
		}, want("failing WrongCA", "mount and serve Secret shop/new")},
		"the injector lags": {func(s *scene) {
			s.inject()
			s.trust(s.newCA("shop-ca", -year, year))
		}, want("failing WrongCA", "injector has not written")},
		"the annotation names another CA": {func(s *scene) {
			s.inject()
			other := s.newCA("other", -day, year)
			s.trust(other)
			s.secret().CA = certificates(other)
		}, want("failing WrongCA", "did not sign it either")},
		"the intermediate is not sent": {func(s *scene) {
			s.deploy(s.issue(harness.Sign(s.t, s.ca, authority("intermediate", -day, year)), -day, year, host))
		}, want("failing WrongCA", `"CN=intermediate"`, "omits an intermediate")},
		"seen in the Secret alone": {func(s *scene) {
			s.unreachable()
			s.trust(s.newCA("other", -year, year))
		}, want("failing WrongCA, unchecked CheckPrevented")},
	}.run(t)
}

func TestCertificate(t *testing.T) {
	lasting := func(from, until time.Duration) func(*scene) {
		return func(s *scene) { s.deploy(s.issue(s.ca, from, until, host)) }
	}
	underCA := func(until time.Duration) func(*scene) {
		return func(s *scene) {
			ca := s.newCA("short", -year, until)
			s.trust(ca)
			s.deploy(s.issue(ca, -day, year, host))
			s.manage(100 * day)
		}
	}
	cases{
		"lacks the name": {func(s *scene) {
			s.deploy(s.issue(s.ca, -day, year, host+".cluster.local"))
		}, want("failing MissingName", "lacks the name hook.shop.svc. It is valid for hook.shop.svc.cluster.local")},
		"has only a common name": {func(s *scene) {
			s.deploy(s.issue(s.ca, -day, year))
			s.manage(day)
		}, want("failing MissingName", "common name does not count", "Certificate shop/serving")},
		"lacks the name, and no pod is reached": {func(s *scene) {
			s.deploy(s.issue(s.ca, -day, year, "other"))
			s.unreachable()
		}, want("failing MissingName, unchecked CheckPrevented", "a user who may create pods/portforward in shop")},
		"is for something else, and no pod is reached": {func(s *scene) {
			s.store(s.issue(s.newCA("etcd", -year, year), -day, year, "etcd"))
			s.unreachable()
		}, want("unchecked CheckPrevented")},
		"expired":                         {lasting(-year, -time.Second), want("failing Expired", "2041-03-05T11:59:59Z (1s ago)", "No Certificate keeps")},
		"in its last week":                {lasting(-year, 6*day), want("failing ExpiresSoon", "(in 6d)")},
		"in its last month":               {lasting(-year, 29*day), want("warning ExpiresSoon")},
		"before its last month":           {lasting(-year, 31*day), want("")},
		"a week long, with two days left": {lasting(-5*day, 2*day), want("warning ExpiresSoon")},
		"from the future":                 {lasting(time.Hour, year), want("failing NotYetValid")},
		"the server's own, with two days of seven left": {func(s *scene) {
			lasting(-5*day, 2*day)(s)
			s.Backend.Secrets = nil
		}, want("")},
		"the server's own, with one day of seven left": {func(s *scene) {
			lasting(-6*day, day)(s)
			s.Backend.Secrets = nil
		}, want("warning ExpiresSoon", "served by pod hook-1")},
		"renewal is disabled": {func(s *scene) {
			lasting(-year, day)(s)
			s.manage(0).Status.RenewalTime = nil
		}, want("failing ExpiresSoon", "certlet renew -n shop serving")},
		"its CA expired while it is Ready": {underCA(-day), want("failing Expired", `The CA "CN=short"`)},
		"its CA ends first":                {underCA(2 * day), want("failing ExpiresSoon", "Replace the CA")},
		"for clients only": {func(s *scene) {
			template := *s.leaf.Certificate
			template.ExtKeyUsage, template.PublicKey = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, nil
			s.deploy(harness.Sign(s.t, s.ca, &template))
		}, want("failing Rejected", "incompatible key usage")},
		"every fault at once": {func(s *scene) {
			s.deploy(s.issue(s.newCA("other", -year, year), -year, -day, "other"))
		}, want("failing MissingName, failing Expired, failing WrongCA")},
	}.run(t)
}

func TestAnIssuanceUnderWayIsNotStuck(t *testing.T) {
	edited := func(ago time.Duration) func(*scene) {
		return func(s *scene) {
			s.manage(100 * day).Status.Conditions = []cmapi.CertificateCondition{
				{Type: cmapi.CertificateConditionReady, Status: cmmeta.ConditionFalse},
				{Type: cmapi.CertificateConditionIssuing, Status: cmmeta.ConditionTrue, LastTransitionTime: &metav1.Time{Time: now.Add(-ago)}},
			}
		}
	}
	cases{
		"edited a minute ago": {edited(time.Minute), want("warning StuckCertificate", "under way")},
		"edited an hour ago":  {edited(time.Hour), want("failing StuckCertificate")},
		"with no issuer": {func(s *scene) {
			edited(time.Minute)(s)
			s.secret().Certificate.IssuerMissing = true
		}, want("failing StuckCertificate")},
	}.run(t)
}

func TestStale(t *testing.T) {
	renew := func(s *scene, ago time.Duration) {
		s.store(s.issue(s.ca, -ago, year, host))
		s.secret().Written = now.Add(-ago)
	}
	cases{
		"never reloaded": {func(s *scene) { renew(s, time.Hour) }, want("failing StaleCertificate", "Calls work until", "kubectl -n shop delete pod hook-1")},
		"not yet":        {func(s *scene) { renew(s, time.Minute) }, want("warning StaleCertificate", "90 s")},
		"subPath":        {func(s *scene) { renew(s, time.Minute); s.secret().Frozen = true }, want("failing StaleCertificate", "subPath")},
		"not mounted": {func(s *scene) {
			renew(s, time.Hour)
			s.secret().Mounted, s.secret().Declared = false, true
		}, want("failing StaleCertificate", "No pod mounts")},
		"one pod of two": {func(s *scene) {
			s.Backend.Pods = append(s.Backend.Pods, Pod{Name: "hook-2", Served: certificates(s.issue(s.ca, -year, -day, host))})
		}, want("failing StaleCertificate", "served by pod hook-2.", "expired at")},
		"the chart replaced the Secret and the bundle": {func(s *scene) {
			s.ca = s.newCA("shop-ca", -time.Minute, year)
			s.trust(s.ca)
			renew(s, time.Minute)
		}, want("failing StaleCertificate", "genCA")},
		"the Secret went bad, and the pod has not noticed": {func(s *scene) {
			s.store(s.issue(s.newCA("other", -day, year), -day, year, host))
		}, want("failing WrongCA, failing StaleCertificate", "restart would load")},
		"two Secrets during a rollout": {func(s *scene) {
			next := s.issue(s.ca, -day, year, host)
			s.Backend.Secrets = append(s.Backend.Secrets, Secret{NamespacedName: inShop("tls-2"), Mounted: true, Chains: paired(next)})
			s.Backend.Pods = append(s.Backend.Pods, Pod{Name: "hook-2", Served: certificates(next)})
		}, want("", "2 pods serving Secrets shop/tls, shop/tls-2")},
		"plain HTTP": {func(s *scene) {
			s.Backend.Pods = []Pod{{Name: "hook-1", HandshakeError: "not TLS"}}
		}, want("failing HandshakeFailed", "not TLS")},
	}.run(t)
}

func TestSecret(t *testing.T) {
	cases{
		"missing": {func(s *scene) {
			*s.secret() = Secret{NamespacedName: inShop("tls"), Mounted: true, Missing: true}
			s.Backend.Pods, s.Backend.Unready = nil, []string{"hook-1 (ContainerCreating)"}
		}, want("failing NoSecret, failing NoEndpoints", "hook-1 (ContainerCreating)")},
		"annotated, and empty": {func(s *scene) { s.secret().Declared, s.secret().Chains = true, nil }, want("failing InvalidSecret", "no PEM")},
		"a mounted password":   {func(s *scene) { s.secret().Chains = nil }, want("")},
		"another key":          {func(s *scene) { s.secret().Chains[0].Pairing = KeyDiffers }, want("failing InvalidSecret", "does not belong")},
		"the key is elsewhere": {func(s *scene) { s.secret().Chains[0].Pairing = NoKey }, want("", "Secret shop/tls")},
		"the old self-signed certificate is still in ca.crt": {func(s *scene) {
			old, current := s.issue(nil, -year, year, host), s.issue(nil, -day, year, host)
			s.trust(old, current)
			s.serve(old)
			s.secret().Chains = append([]Chain{{Key: "ca.crt", Certificates: certificates(old), Pairing: KeyDiffers}}, paired(current)...)
		}, want("failing StaleCertificate")},
	}.run(t)
}

func TestACertificateWithNoSubjectIsNamedByItsDNSName(t *testing.T) {
	s := newScene(t)
	selfSigned := func() *harness.KeyPair {
		return harness.Sign(t, nil, &x509.Certificate{DNSNames: []string{host}, NotBefore: now.Add(-day), NotAfter: now.Add(year)})
	}
	s.deploy(selfSigned())
	s.trust(selfSigned())
	want("failing WrongCA", `signed by "hook.shop.svc"`, `a different CA: "hook.shop.svc" (SHA-256`).check(t, s.diagnose(now))
}
