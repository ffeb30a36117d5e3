package doctor

import (
	"testing"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/workload"
	"github.com/certlet/certlet/test/harness"
)

// runWeb adds a Deployment whose pod started a week ago with the scene's Secret, which was then renewed.
func (s *scene) runWeb(renewed time.Duration, change func(*Workload)) {
	s.secret().Issued, s.secret().Written = now.Add(renewed), now.Add(renewed)
	w := Workload{Object: Object{"Deployment", "shop", "web"}, Loads: []Load{{
		Pod: "web-1", Material: workload.Material{Kind: workload.Secret, Name: "tls"}, Started: now.Add(-7 * day), Presents: true, Trusts: true,
	}}}
	change(&w)
	s.cluster.Workloads, s.cluster.Secrets = append(s.cluster.Workloads, w), append(s.cluster.Secrets, SecretInUse{Secret: *s.secret()})
}

func serving(pairs ...*harness.KeyPair) func(*Workload) {
	return func(w *Workload) {
		w.Served = map[string][]pki.Certificates{}
		for _, pair := range pairs {
			w.Served["web-1"] = append(w.Served["web-1"], certificates(pair))
		}
	}
}

func TestPodsOlderThanWhatTheyMount(t *testing.T) {
	web := func(renewed time.Duration, change func(*Workload)) func(*scene) {
		return func(s *scene) { s.runWeb(renewed, change) }
	}
	stale := func(renewed, left time.Duration, restarts bool) func(*scene) {
		return func(s *scene) {
			s.runWeb(renewed, func(w *Workload) {
				serving(s.issue(s.ca, -9*day, left, host))(w)
				w.Restarts = restarts
			})
		}
	}
	client := func(rootAge time.Duration) func(*scene) {
		return func(s *scene) {
			s.secret().CA = certificates(s.ca, s.newCA("next", -rootAge, year))
			s.runWeb(-day, func(w *Workload) { w.Loads[0].Presents = false })
		}
	}
	roots := func(written time.Duration, frozen, restarts bool) func(*scene) {
		return func(s *scene) {
			s.cluster.ConfigMaps = []ConfigMap{{NamespacedName: inShop("roots"), Roots: certificates(s.ca), Written: now.Add(written)}}
			s.runWeb(-day, func(w *Workload) {
				w.Loads[0].Material, w.Loads[0].Frozen, w.Restarts = workload.Material{Kind: workload.ConfigMap, Name: "roots"}, frozen, restarts
			})
		}
	}
	rewritten := func(made time.Duration) func(*scene) {
		return func(s *scene) {
			s.store(s.issue(s.ca, made, year, host))
			s.secret().IssuedIsEstimate = true
			s.runWeb(-day, func(w *Workload) { w.Loads[0].Frozen = true })
		}
	}
	unseen := func(*Workload) {}
	const unknown = "warning OldPod"
	cases{
		"newer than its Secret":      {web(-8*day, unseen), want("")},
		"started in the same second": {web(-7*day+time.Second/2, unseen), want("")},
		"it has reloaded":            {func(s *scene) { s.runWeb(-day, serving(s.issue(s.ca, -day, year, host), s.leaf)) }, want("")},
		"it serves the old one":      {stale(-day, day, false), want("failing StaleCertificate", "served by pod web-1", "expires at", "rollout restart deployment/web")},
		"the kubelet may lag":        {stale(-time.Minute, day, false), want("warning StaleCertificate", "look again")},
		"the old one has expired":    {stale(-time.Minute, -time.Second, false), want("failing StaleCertificate", "expired at")},
		"certlet is rolling it":      {stale(-10*time.Minute, day, true), want("")},
		"certlet has not rolled it":  {stale(-time.Hour, day, true), want("failing StaleCertificate", "RestartStuck")},
		"no handshake":               {web(-day, unseen), want(unknown, "certlet.dev/restart")},
		"an unrelated certificate": {func(s *scene) {
			s.runWeb(-day, serving(s.newCA("sidecar", -day, year)))
		}, want(unknown)},
		"a subPath": {web(-time.Minute, func(w *Workload) { w.Loads[0].Frozen = true }), want("failing StaleCertificate", "subPath", "pod web-1")},
		"a subPath, and a certificate newer than the pod": {rewritten(-2 * day), want("failing StaleCertificate")},
		"a subPath, and perhaps only a new label":         {rewritten(-8 * day), want(unknown, "If that changed its certificate")},
		"a webhook's pod": {func(s *scene) {
			s.runWeb(-day, func(w *Workload) { w.Loads[0].Pod = "hook-1" })
			s.cluster.Targets = []Target{*s.Target}
		}, want("")},

		"only ca.crt, and a renewal":   {client(8 * day), want("")},
		"only ca.crt, and a new root":  {client(2 * day), want(unknown)},
		"a ConfigMap that is older":    {roots(-8*day, true, false), want("")},
		"a ConfigMap that has changed": {roots(-day, false, false), want(unknown)},
		"a ConfigMap by subPath":       {roots(-day, true, false), want(unknown, "The roots in ConfigMap roots changed", "subPath")},
		"a ConfigMap, with restarts":   {roots(-day, false, true), want("")},
	}.runWhole(t)
}

func TestPodsThatMayReloadAreOneWarning(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{"a", "b", "c"} {
		s.runWeb(-day, func(w *Workload) { w.Name = name })
	}
	causes := Diagnose(s.cluster, now).Causes()
	if len(causes) != 1 || causes[0].Status != Warning || len(causes[0].Others) != 2 || join(causes[0].Lead.Mounts) != "Secret tls" {
		t.Errorf("got %+v", causes)
	}
}

// reissue moves the Secret and the bundle to a new root, and leaves the pod as it is. The old root is
// then the subject of a distrust request or, if dropped, is gone.
func (s *scene) reissue(ago time.Duration, dropped bool) {
	s.inject()
	next, old := s.newCA("next", -time.Hour, year), rotation.DistrustedRoots{}.With(s.ca.Certificate)
	s.store(s.issue(next, -ago, year, host))
	s.secret().Written = now.Add(-ago)
	if dropped {
		s.trust(next)
		s.secret().CA, s.secret().Distrusts.Distrusted = certificates(next), old
	} else {
		s.trust(s.ca, next)
		s.secret().CA, s.cluster.Announcements = certificates(next, s.ca), []Announcement{{Distrusts: rotation.Distrusts{Requested: old}}}
	}
}

func TestDistrustOfAWebhooksRoot(t *testing.T) {
	asked := func(namespace string, change func(*scene)) func(*scene) {
		return func(s *scene) {
			s.inject()
			s.cluster.Issuers = []Issuer{{Object: Object{Namespace: namespace}, Roots: certificates(s.ca), Distrust: pki.ShortFingerprint(s.ca.Certificate)}}
			change(s)
		}
	}
	const pending, done = "failing DistrustPending", "failing Distrusted"
	cases{
		"in Trust":                   {asked("", func(*scene) {}), want("warning DistrustPending", "CN=shop-ca", "about to be reissued")},
		"another namespace's issuer": {asked("elsewhere", func(*scene) {}), want("")},
		"no Certificate reissues it": {asked("", func(s *scene) { s.secret().Certificate = nil }), want(pending, "generate it again")},
		"its Certificate is stuck":   {asked("", func(s *scene) { s.secret().Certificate.IssuerMissing = true }), want(pending + ", failing StuckCertificate")},
		"the pod may yet reload":     {func(s *scene) { s.reissue(time.Minute, false) }, want("warning DistrustPending", "delete pod hook-1")},
		"the pod has not reloaded":   {func(s *scene) { s.reissue(time.Hour, false) }, want(pending, "is being distrusted")},
		"the pod has reloaded": {func(s *scene) {
			s.reissue(time.Minute, false)
			s.Backend.Pods[0].Served = s.secret().Chains[0].Certificates
		}, want("")},
		"the pod is cut off": {func(s *scene) { s.reissue(time.Minute, true) }, want(done, "was distrusted", "delete pod hook-1")},
		"beside cert-manager": {func(s *scene) {
			s.reissue(time.Minute, true)
			s.cluster.Announcements = []Announcement{{Distrusts: s.secret().Distrusts}}
			s.secret().Distrusts, s.secret().FromCertlet = rotation.Distrusts{}, true
		}, want(done)},
		"the Secret is cut off": {func(s *scene) {
			s.reissue(time.Minute, true)
			s.store(s.leaf)
			s.secret().DistrustedRoot = s.ca.Certificate
		}, want(done, `root "CN=shop-ca"`)},
		"the injector does lag, after a distrust": {func(s *scene) {
			s.reissue(time.Minute, true)
			s.Backend.Pods[0].Served = s.secret().Chains[0].Certificates
			s.trust(s.newCA("other", -day, year))
		}, want("failing WrongCA", "The injector")},
	}.run(t)
}

func TestDistrustOfAnyServersRoot(t *testing.T) {
	stale := func(ago time.Duration, dropped bool) func(*scene) {
		return func(s *scene) {
			s.reissue(ago, dropped)
			s.cluster.Certificates = []Certificate{*s.secret().Certificate}
			s.runWeb(-ago, serving(s.leaf))
		}
	}
	inTrust := func(change func(*Workload)) func(*scene) {
		return func(s *scene) {
			s.secret().CA, s.secret().Distrusts.Requested = certificates(s.ca), rotation.DistrustedRoots{}.With(s.ca.Certificate)
			s.runWeb(-8*day, change)
		}
	}
	cases{
		"in Trust":                {inTrust(func(*Workload) {}), want("warning DistrustPending", "about to be reissued")},
		"in Trust, by subPath":    {inTrust(func(w *Workload) { w.Loads[0].Frozen = true }), want("warning DistrustPending", "will not get the new certificate")},
		"in Trust, with restarts": {inTrust(func(w *Workload) { w.Restarts = true }), want("")},
		"no handshake": {func(s *scene) {
			stale(time.Minute, false)(s)
			s.cluster.Workloads[0].Served = nil
		}, want("warning DistrustPending", "no handshake", "An earlier root")},
		"the pod may yet reload":   {stale(time.Minute, false), want("warning DistrustPending")},
		"the pod has not reloaded": {stale(time.Hour, false), want("failing DistrustPending")},
		"the pod is cut off":       {stale(time.Minute, true), want("failing Distrusted", "rollout restart deployment/web")},
	}.runWhole(t)
}
