package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

func TestRotationFailsNoCall(t *testing.T) {
	t.Parallel()
	c, renewals := shared(t), rotationRounds(3, 50)
	together(t, map[string]func(*testing.T){
		"self-signed, server reloads at once": func(t *testing.T) { renewSelfSigned(t, c, 0, renewals) },
		"self-signed, server lags":            func(t *testing.T) { renewSelfSigned(t, c, 3*time.Second, renewals) },
		"self-signed, server never reloads":   func(t *testing.T) { renewSelfSigned(t, c, harness.Never, renewals) },
		"ca, target follows the leaf":         func(t *testing.T) { renewRootCA(t, c, false, "webhook") },
		"ca, target follows the root":         func(t *testing.T) { renewRootCA(t, c, true, "root") },
		"certlet issuer":                      func(t *testing.T) { rotateOwnRoot(t, c, rotationRounds(2, 5)) },
	})
}

// The default --trust-settle is longer than the CA has left, so the wait must shrink.
func TestRotationOfAnExpiringCA(t *testing.T) {
	t.Parallel()
	replaceExpiringCA(t, harness.Start(t, harness.Options{NoControllers: true}), 35*time.Second)
}

func TestRotationSurvivesKills(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--trust-settle=2s", "--leader-elect=false"}})
	rotateDisturbed(t, c, c.Certlet)
}

func TestRotationSurvivesLeaderChanges(t *testing.T) {
	t.Parallel()
	args := []string{"--trust-settle=2s", "--leader-election-lease-duration=3s", "--leader-election-renew-deadline=2500ms", "--leader-election-retry-period=500ms"}
	c := harness.Start(t, harness.Options{NoControllers: true, RunArgs: args})
	harness.Await[coordinationv1.Lease](t, c, "certlet", "certlet", nil)
	rotateDisturbed(t, c, c.Certlet, c.RunCertlet(t, args...))
	if changes := *harness.Get[coordinationv1.Lease](t, c, "certlet", "certlet").Spec.LeaseTransitions; changes == 0 {
		t.Error("the leader never changed")
	}
}

// rotateDisturbed runs the rotations while the replicas are killed in turn, at
// seeded random moments.
func rotateDisturbed(t *testing.T, c *harness.Cluster, replicas ...*harness.Certlet) {
	const seed = 5
	done, stopped := make(chan struct{}), make(chan error)
	kills := 0
	go func() {
		random := rand.New(rand.NewPCG(seed, seed))
		stopped <- harness.NewSession("killer", t.Output()).Do(func(killer harness.T) {
			for ; ; kills++ {
				// Some lives must be long enough for a wait, which each start begins again.
				life := time.Duration(random.Int64N(int64(7 * time.Second)))
				if len(replicas) > 1 {
					life += 3 * time.Second // the Lease
				}
				select {
				case <-done:
					return
				case <-time.After(life):
					replicas[kills%len(replicas)].Restart(killer)
				}
			}
		})
	}()
	together(t, map[string]func(*testing.T){
		"self-signed":    func(t *testing.T) { renewSelfSigned(t, c, 0, rotationRounds(3, 50)) },
		"never reloads":  func(t *testing.T) { renewSelfSigned(t, c, harness.Never, rotationRounds(2, 50)) },
		"ca":             func(t *testing.T) { renewRootCA(t, c, true, "webhook") },
		"expiring ca":    func(t *testing.T) { replaceExpiringCA(t, c, 35*time.Second) },
		"certlet issuer": func(t *testing.T) { rotateOwnRoot(t, c, rotationRounds(1, 5)) },
	})
	close(done)
	harness.Must(t, <-stopped)
	if t.Logf("%d kills", kills); kills == 0 {
		t.Error("certlet was never killed")
	}
}

// The same servers and callers must see failures when the steps are taken out
// of order. Here the test writes the Secrets, and certlet only injects.
func TestRotationOutOfOrderFailsCalls(t *testing.T) {
	t.Parallel()
	c := shared(t)
	wantFailures := func(t *testing.T, caller *harness.Caller) {
		t.Helper()
		harness.Eventually(t, "a failed call", func() error {
			if caller.Tally().Failures == 0 {
				return errors.New("none has failed")
			}
			return nil
		})
		if tally := caller.Stop(); !bytes.Contains([]byte(tally.FirstError.Error()), []byte("certificate")) {
			t.Errorf("the calls failed for another reason: %v", tally)
		}
	}
	byHand := func(t *testing.T, lifetime, lag time.Duration) (*harness.Webhook, *harness.Caller) {
		t.Helper()
		webhook := c.StartWebhook(t, harness.WebhookOptions{Namespace: c.Namespace(t), Secret: "webhook", Lag: lag})
		ca := harness.NewCA(t, "first", lifetime)
		for _, name := range []string{"webhook", "client"} {
			c.Create(t, handKeptSecret(webhook.Namespace, name, ca.Issue(t, webhook.DNSName()), ca))
		}
		webhook.Register(t, map[string]string{cmapi.WantInjectFromSecretAnnotation: webhook.Namespace + "/webhook"})
		return webhook, harness.KeepCalling(t, rotationCallPause, webhook.Call)
	}
	replace := func(t *testing.T, webhook *harness.Webhook, keys ...string) {
		t.Helper()
		ca := harness.NewCA(t, "second", time.Hour)
		next := handKeptSecret("", "", ca.Issue(t, webhook.DNSName()), ca)
		harness.Update(t, c, webhook.Namespace, "webhook", func(secret *corev1.Secret) {
			for _, key := range keys {
				secret.Data[key] = next.Data[key]
			}
		})
	}
	together(t, map[string]func(*testing.T){
		"switch before trust": func(t *testing.T) {
			webhook, caller := byHand(t, time.Hour, 0)
			replace(t, webhook, "tls.crt", "tls.key")
			wantFailures(t, caller)
		},
		"retire before the server reloads": func(t *testing.T) {
			webhook, caller := byHand(t, time.Hour, harness.Never)
			replace(t, webhook, "tls.crt", "tls.key", "ca.crt")
			harness.Update(t, c, "", webhook.ConfigurationName(), func(config *admissionv1.ValidatingWebhookConfiguration) {
				config.Webhooks[0].ClientConfig.CABundle = harness.Get[corev1.Secret](t, c, webhook.Namespace, "webhook").Data["ca.crt"]
			})
			wantFailures(t, caller)
		},
		"no switch before the expiry": func(t *testing.T) {
			webhook, caller := byHand(t, 20*time.Second, 0)
			replace(t, webhook, "ca.crt")
			wantFailures(t, caller)
		},
		"peers are not told": func(t *testing.T) {
			webhook, _ := byHand(t, time.Hour, 0)
			peers := keepShakingHands(t, c, webhook.Namespace, time.Second)
			replace(t, webhook, "tls.crt", "tls.key", "ca.crt")
			wantFailures(t, peers)
		},
	})
}

// handKeptSecret is a Secret that no Certificate writes, and that allows injection.
func handKeptSecret(namespace, name string, pair, ca *harness.KeyPair) *corev1.Secret {
	secret := &corev1.Secret{Data: pair.Data(), ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name, Annotations: map[string]string{cmapi.AllowsInjectionFromSecretAnnotation: "true"},
	}}
	secret.Data["ca.crt"] = ca.CertPEM
	return secret
}

func TestRotationLeavesAStuckCertificateBehind(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationOwnIssuer+rotationLeaf("webhook", rotationOwnRef)+rotationLeaf("stuck", rotationOwnRef))
	webhook, caller := serveAndCall(t, c, namespace, "webhook", 0)
	old := harness.Roots(t, c.WaitReady(t, namespace, "stuck").Data["ca.crt"])[0]
	harness.Update(t, c, namespace, "stuck", func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = "missing" })

	awaitRestingRoot(t, c, namespace, old)
	c.CLI(t, "rotate", "-n", namespace, "CertletIssuer/own", "--distrust").Must(t)
	harness.Await(t, c, namespace, "own", func(issuer *certletv1.CertletIssuer) error {
		if roots := issuer.Status.Roots; len(roots) != 2 || roots[1].State != certletv1.RootNext || issuer.Status.Conditions[1].Reason != "Trust" {
			return fmt.Errorf("its status is %+v", issuer.Status)
		}
		return nil
	})
	webhook.WaitDropped(t, old, "webhook")
	caller.WantNoFailures(t)
	for _, step := range []string{"Trust", "Switch", "Retire"} {
		c.WaitEvent(t, "CertletIssuer", namespace, "own", "Normal Rotation"+step)
	}
	c.WaitEvent(t, "CertletIssuer", namespace, "own", "Warning RotationDeadline", "Secret/"+namespace+"/stuck")
}

func TestRotationKeepsABundleWithinBounds(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationSelfSigned+rotationLeaf("webhook", "{name: self}"))
	webhook, caller := serveAndCall(t, c, namespace, "webhook", 0)

	var planted []byte
	for i := range 70 {
		planted = append(planted, harness.NewCA(t, fmt.Sprint("planted ", i), time.Hour).CertPEM...)
	}
	brief := harness.NewCA(t, "brief", 10*time.Second)
	harness.Update(t, c, "", webhook.ConfigurationName(), func(config *admissionv1.ValidatingWebhookConfiguration) {
		bundle := &config.Webhooks[0].ClientConfig.CABundle
		*bundle = slices.Concat(*bundle, planted, brief.CertPEM)
	})
	c.WaitEvent(t, "ValidatingWebhookConfiguration", "", webhook.ConfigurationName(), "Warning TooManyRoots")
	webhook.WaitDropped(t, brief.Certificate)
	if time.Now().Before(brief.Certificate.NotAfter) {
		t.Error("the short-lived root went before it expired")
	}
	if got := len(harness.Roots(t, webhook.CABundle(t))); got != 63 {
		t.Errorf("the bundle has %d roots, want the limit of 64 less the one that expired", got)
	}
	caller.WantNoFailures(t)
}

func TestWipedTargetGetsOldRootsBack(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationSelfSigned+rotationLeaf("webhook", "{name: self}"))
	webhook, caller := serveAndCall(t, c, namespace, "webhook", harness.Never)
	renewAndWait(t, c, namespace, "webhook")
	caller.WantNoFailures(t)

	config := webhook.Configuration(map[string]string{cmapi.WantInjectAnnotation: namespace + "/webhook"})
	c.Delete(t, config)
	c.Create(t, config)
	harness.Eventually(t, "a call to the server that still has the first certificate", webhook.Call)
}

func TestFightsAreSlowedAndReported(t *testing.T) {
	t.Parallel()
	c := shared(t)
	fight := func(t *testing.T, blow func(*harness.Webhook), kind, resource string, namespaced bool) {
		t.Helper()
		namespace := c.Namespace(t)
		c.Apply(t, namespace, rotationSelfSigned+rotationLeaf("webhook", "{name: self}"))
		webhook, caller := serveAndCall(t, c, namespace, "webhook", 0)
		caller.Stop()
		where, name := "", webhook.ConfigurationName()
		if namespaced {
			where, name = namespace, "webhook"
		}

		began := time.Now()
		harness.Eventually(t, "the fight to be reported", func() error {
			blow(webhook)
			if !slices.ContainsFunc(c.Events(t, kind, where, name), func(e corev1.Event) bool { return e.Reason == "Contested" }) {
				return errors.New("there is no Event")
			}
			return nil
		})
		harness.Consistently(t, 5*time.Second, "the fight to stay slow", func() error {
			blow(webhook)
			stored := c.CertletWrites(t).To(resource, where, name).Since(began).Where(func(w harness.Write) bool { return w.Code < 300 })
			return stored.AtMost(9 + int(time.Since(began)/(3*time.Second)))
		})
		harness.Eventually(t, "the last repair", func() error {
			secret := harness.Get[corev1.Secret](t, c, namespace, "webhook")
			return errors.Join(harness.Verify(secret.Data["tls.crt"], webhook.CABundle(t), webhook.DNSName()), webhook.Call())
		})
	}
	together(t, map[string]func(*testing.T){
		"over a Secret": func(t *testing.T) {
			fight(t, func(webhook *harness.Webhook) {
				harness.Update(t, c, webhook.Namespace, "webhook", func(secret *corev1.Secret) { secret.Data["tls.crt"] = []byte("mine") })
			}, "Certificate", "secrets", true)
		},
		"over a caBundle": func(t *testing.T) {
			var other []byte
			fight(t, func(webhook *harness.Webhook) {
				if other == nil {
					other = harness.NewCA(t, "other", time.Hour).CertPEM
				}
				harness.Update(t, c, "", webhook.ConfigurationName(), func(config *admissionv1.ValidatingWebhookConfiguration) {
					config.Webhooks[0].ClientConfig.CABundle = other
				})
			}, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", false)
		},
	})
}
