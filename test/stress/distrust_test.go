//go:build stress

package stress

import (
	"crypto/sha1"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"software.sslmate.com/src/go-pkcs12"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/harness"
)

// hierarchy is the CertletClusterIssuer of that name, an intermediate under it, and the Issuer of that.
const hierarchy = `
{apiVersion: certlet.dev/v1, kind: CertletClusterIssuer, metadata: {name: %[1]s}, spec: {allow: {isCA: true, dnsNames: ["*"]}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: intermediate}
spec: {secretName: intermediate, isCA: true, commonName: intermediate, privateKey: {algorithm: ECDSA}, issuerRef: {group: certlet.dev, kind: CertletClusterIssuer, name: %[1]s}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: intermediate}, spec: {ca: {secretName: intermediate}}}
`

func clusterIssuerRef(name string) cmmeta.IssuerReference {
	return cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind, Name: name}
}

// serveUnder starts a webhook whose Service, Certificate and Secret have that name.
func serveUnder(t *testing.T, c *harness.Cluster, namespace, name string, issuer cmmeta.IssuerReference) *harness.Webhook {
	t.Helper()
	c.Create(t, &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: cmapi.CertificateSpec{
		SecretName: name, DNSNames: []string{name + "." + namespace + ".svc"}, IssuerRef: issuer,
		PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm},
		Keystores:  &cmapi.CertificateKeystores{PKCS12: &cmapi.PKCS12Keystore{Create: true, Password: new("changeit")}},
	}})
	c.WaitReady(t, namespace, name)
	webhook := c.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Service: name, Secret: name})
	webhook.Register(t, map[string]string{cmapi.WantInjectAnnotation: namespace + "/" + name})
	harness.Eventually(t, "webhook "+name+" to answer", webhook.Call)
	return webhook
}

func rootOf(t *testing.T, c *harness.Cluster, namespace, name string) *x509.Certificate {
	t.Helper()
	return harness.Roots(t, c.WaitReady(t, namespace, name).Data[cmmeta.TLSCAKey])[0]
}

func without(root *x509.Certificate, bundle []byte) error {
	roots, err := harness.ParseCertificates(bundle)
	if slices.ContainsFunc(roots, root.Equal) {
		return errors.New("it holds the distrusted root")
	}
	return err
}

func awaitCondition(t *testing.T, c *harness.Cluster, namespace, name string, kind cmapi.CertificateConditionType, reason string) *cmapi.Certificate {
	t.Helper()
	return harness.Await(t, c, namespace, name, func(crt *cmapi.Certificate) error {
		if condition := certstatus.Condition(crt, kind); condition.Reason != reason {
			return fmt.Errorf("it is %+v, want %s", condition, reason)
		}
		return nil
	})
}

func TestStandalone(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--trust-settle=2s"}})
	for name, test := range map[string]func(*testing.T, *harness.Cluster, string){
		"a distrust reaches stuck leaves":       distrustReachesStuckLeaves,
		"an orphaned root can be distrusted":    orphanedRootCanBeDistrusted,
		"a large target takes every new root":   largeTargetTakesEveryRoot,
		"a policy edit shows before it refuses": policyEditShows,
		"--wait names whom it leaves behind":    waitNamesWhomItLeavesBehind,
		"an interrupted --wait stops no work":   interruptedWaitSaysThatTheWorkGoesOn,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c, c.Namespace(t))
		})
	}
}

func distrustReachesStuckLeaves(t *testing.T, c *harness.Cluster, namespace string) {
	c.Apply(t, namespace, fmt.Sprintf(hierarchy, namespace))
	webhooks := map[string]*harness.Webhook{"below": serveUnder(t, c, namespace, "below", cmmeta.IssuerReference{Name: "intermediate"})}
	for _, name := range []string{"opted-out", "blocked", "immutable"} {
		webhooks[name] = serveUnder(t, c, namespace, name, clusterIssuerRef(namespace))
	}
	old := rootOf(t, c, namespace, "blocked")
	harness.Update(t, c, namespace, "opted-out", func(crt *cmapi.Certificate) {
		crt.Annotations = map[string]string{certletv1.FollowCAAnnotation: "false"}
	})
	harness.Update(t, c, namespace, "blocked", func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = "typo" })
	for _, name := range []string{"immutable", "intermediate"} {
		harness.Update(t, c, namespace, name, func(secret *corev1.Secret) { secret.Immutable = new(true) })
	}
	calls := harness.KeepCalling(t, 100*time.Millisecond, webhooks["opted-out"].Call)

	// The request is made in openssl's words, and the issuer loses it in the first step.
	c.CLI(t, "distrust", namespace, "SHA1", "Fingerprint="+strings.ReplaceAll(fmt.Sprintf("% X", sha1.Sum(old.Raw)), " ", ":")).Must(t)
	c.WaitEvent(t, certletv1.ClusterIssuerKind, "", namespace, "RotationTrust")
	c.Delete(t, harness.Get[certletv1.CertletClusterIssuer](t, c, "", namespace))
	c.Apply(t, namespace, fmt.Sprintf(hierarchy, namespace))

	for name, webhook := range webhooks {
		harness.Eventually(t, "the root to leave the target of "+name, func() error { return without(old, webhook.CABundle(t)) })
	}
	for _, name := range []string{"blocked", "immutable", "intermediate", "below"} {
		awaitCondition(t, c, namespace, name, cmapi.CertificateConditionReady, "Distrusted")
	}
	for _, name := range []string{"opted-out", "blocked", "below"} {
		secret := harness.Await(t, c, namespace, name, func(secret *corev1.Secret) error { return without(old, secret.Data[cmmeta.TLSCAKey]) })
		trusted, err := pkcs12.DecodeTrustStore(secret.Data[cmapi.PKCS12TruststoreKey], "changeit")
		if err != nil || slices.ContainsFunc(trusted, old.Equal) {
			t.Errorf("the truststore of %s holds the root, or cannot be read: %v", name, err)
		}
	}
	harness.Eventually(t, "the API server to reject a server under the root", func() error {
		if webhooks["blocked"].Call() == nil {
			return errors.New("it accepts it")
		}
		return nil
	})
	calls.WantNoFailures(t)
	if refused := c.CLI(t, "distrust", namespace, strings.Repeat("ab", 32)); refused.Code == 0 || !strings.Contains(refused.Stderr, "has no root") {
		t.Errorf("a fingerprint of no root gives %s", refused)
	}

	harness.Update(t, c, namespace, "blocked", func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = namespace })
	harness.Eventually(t, "the mended leaf to be served", webhooks["blocked"].Call)
}

func orphanedRootCanBeDistrusted(t *testing.T, c *harness.Cluster, namespace string) {
	c.Create(t, &certletv1.CertletIssuer{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "ca"}})
	webhook := serveUnder(t, c, namespace, "leaf", cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.IssuerKind, Name: "ca"})
	awaitAnotherRoot := func(than *x509.Certificate) *x509.Certificate {
		harness.Await(t, c, namespace, "leaf", func(secret *corev1.Secret) error {
			return without(than, pki.PEM(harness.Roots(t, secret.Data[cmmeta.TLSCAKey])[0]))
		})
		return rootOf(t, c, namespace, "leaf")
	}
	first, backup := rootOf(t, c, namespace, "leaf"), harness.Get[corev1.Secret](t, c, namespace, "certlet-ca-ca")
	c.Delete(t, backup.DeepCopy())
	orphan := awaitAnotherRoot(first)
	harness.Update(t, c, namespace, backup.Name, func(secret *corev1.Secret) { secret.Data = backup.Data })
	awaitAnotherRoot(orphan)
	calls := harness.KeepCalling(t, 100*time.Millisecond, webhook.Call)

	harness.Await(t, c, namespace, "ca", func(issuer *certletv1.CertletIssuer) error {
		if roots := issuer.Status.Roots; len(roots) != 2 || roots[1].Fingerprint != pki.Fingerprint(orphan) || roots[1].State != certletv1.RootOrphaned {
			return fmt.Errorf("its roots are %+v", roots)
		}
		return nil
	})
	c.CLI(t, "distrust", "-n", namespace, "ca", pki.ShortFingerprint(orphan)).Must(t)
	webhook.WaitDropped(t, orphan, "leaf")
	calls.WantNoFailures(t)
	if !rootOf(t, c, namespace, "leaf").Equal(first) {
		t.Error("the distrust of another root has replaced the signing one")
	}
	c.CLI(t, "distrust", "-n", namespace, "ca", pki.ShortFingerprint(orphan)).Must(t) // a script may repeat it
}

// With 300 webhooks and RSA certificates, five roots in each would be more than etcd stores.
func largeTargetTakesEveryRoot(t *testing.T, c *harness.Cluster, namespace string) {
	c.Apply(t, namespace, `{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}`)
	webhook := serveUnder(t, c, namespace, "leaf", cmmeta.IssuerReference{Name: "self"})
	harness.Update(t, c, "", webhook.ConfigurationName(), func(config *admissionv1.ValidatingWebhookConfiguration) {
		for i := range 300 {
			idle := config.Webhooks[0]
			idle.Name, idle.Rules = fmt.Sprintf("idle-%d.example.com", i), nil
			config.Webhooks = append(config.Webhooks, idle)
		}
	})
	for i := range 6 {
		harness.Update(t, c, namespace, "leaf", func(crt *cmapi.Certificate) {
			crt.Spec.PrivateKey, crt.Spec.CommonName = nil, fmt.Sprint("renewal ", i)
		})
		if served := harness.Leaf(t, c.WaitReady(t, namespace, "leaf")); without(served, webhook.CABundle(t)) == nil {
			t.Fatalf("after renewal %d the target lacks the certificate", i)
		}
	}
	harness.Eventually(t, "the webhook to answer", webhook.Call)
	c.WaitEvent(t, "ValidatingWebhookConfiguration", "", webhook.ConfigurationName(), "TooManyRoots")
}

func policyEditShows(t *testing.T, c *harness.Cluster, namespace string) {
	c.Create(t, &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	serveUnder(t, c, namespace, "leaf", clusterIssuerRef(namespace))
	harness.Update(t, c, "", namespace, func(issuer *certletv1.CertletClusterIssuer) {
		issuer.Spec.Allow = &certletv1.Allow{DNSNames: []string{"*.example.com"}}
	})
	c.WaitEvent(t, cmapi.CertificateKind, namespace, "leaf", "Warning RenewalRefused", "allow.dnsNames")
}

func TestBesideCertManager(t *testing.T) {
	t.Parallel()
	const withoutCAInjector = "--set=cainjector.enabled=false"
	c := harness.StartCluster(t, harness.Options{NoControllers: true})
	certManager := c.NewCertManager(t)
	certManager.Helm(t, withoutCAInjector).Must(t)
	c.Install(t)
	c.RunCertlet(t, "--trust-settle=2s")
	certManager.Install(t, withoutCAInjector)

	t.Run("a policy edit shows before it refuses", func(t *testing.T) {
		t.Parallel()
		policyEditShows(t, c, c.Namespace(t))
	})
	t.Run("a distrust reaches every leaf", func(t *testing.T) {
		t.Parallel()
		namespace := c.Namespace(t)
		c.Apply(t, namespace, fmt.Sprintf(hierarchy, namespace))
		webhooks := map[string]*harness.Webhook{"below": serveUnder(t, c, namespace, "below", cmmeta.IssuerReference{Name: "intermediate"})}
		for _, name := range []string{"opted-out", "blocked"} {
			webhooks[name] = serveUnder(t, c, namespace, name, clusterIssuerRef(namespace))
		}
		old := rootOf(t, c, namespace, "blocked")
		harness.Update(t, c, namespace, "opted-out", func(crt *cmapi.Certificate) {
			crt.Annotations = map[string]string{certletv1.FollowCAAnnotation: "false", certletv1.DistrustAnnotation: pki.Fingerprint(old)}
		})
		c.WaitEvent(t, cmapi.CertificateKind, namespace, "opted-out", "Warning DistrustNotApplied")
		harness.Update(t, c, namespace, "blocked", func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = "typo" })

		c.CLI(t, "distrust", namespace, pki.ShortFingerprint(old)).Must(t)
		for name, webhook := range webhooks {
			harness.Eventually(t, "the root to leave the target of "+name, func() error { return without(old, webhook.CABundle(t)) })
		}
		for _, name := range []string{"opted-out", "below"} {
			webhooks[name].WaitDropped(t, old, name)
			harness.Eventually(t, "webhook "+name+" to answer", webhooks[name].Call)
		}
		c.WaitEvent(t, cmapi.CertificateKind, namespace, "blocked", "Warning Distrusted")
	})
}
