package e2e

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// The scenarios are run undisturbed, under SIGKILL and across leader changes.
// Each makes calls throughout, and fails if one does.

const rotationCallPause = 50 * time.Millisecond

// rotationRounds is the full count in a soak, and a taste of it otherwise.
func rotationRounds(short, full int) int {
	if harness.Soak() {
		return full
	}
	return short
}

// together runs subtests side by side, whatever -parallel is: they mostly wait.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var group sync.WaitGroup
	for name, test := range tests {
		group.Go(func() { t.Run(name, test) })
	}
	group.Wait()
}

// rotationLeaf is a Certificate, and a Secret, for a Service of the same name.
func rotationLeaf(name, issuerRef string) string {
	return fmt.Sprintf(`
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: %[1]s}
spec:
  secretName: %[1]s
  dnsNames: [%[1]s.$NAMESPACE.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: %[2]s
`, name, issuerRef)
}

const (
	rotationSelfSigned = `
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self}
spec: {selfSigned: {}}
`
	rotationOwnIssuer = `
---
apiVersion: certlet.dev/v1
kind: CertletIssuer
metadata: {name: own}
`
	rotationOwnRef = "{group: certlet.dev, kind: CertletIssuer, name: own}"
)

// rotationCAIssuer is a `ca` Issuer on the Secret of the same name.
func rotationCAIssuer(name string) string {
	return fmt.Sprintf(`
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: %[1]s}
spec: {ca: {secretName: %[1]s}}
`, name)
}

// rotationCA is a CA's Certificate and its Issuer.
func rotationCA(name, issuer string) string {
	return rotationCAIssuer(name) + fmt.Sprintf(`
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: %[1]s}
spec:
  secretName: %[1]s
  commonName: %[1]s
  isCA: true
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: %[2]s}
`, name, issuer)
}

// serveAndCall starts the webhook "webhook", injected from a Certificate, and
// calls it until the test ends.
func serveAndCall(t *testing.T, c *harness.Cluster, namespace, injectFrom string, lag time.Duration) (*harness.Webhook, *harness.Caller) {
	t.Helper()
	webhook := c.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "webhook", Lag: lag})
	webhook.Register(t, map[string]string{cmapi.WantInjectAnnotation: namespace + "/" + injectFrom})
	return webhook, harness.KeepCalling(t, rotationCallPause, webhook.Call)
}

// renewAndWait runs `certlet renew`, and returns the Secret that results.
func renewAndWait(t *testing.T, c *harness.Cluster, namespace, name string, flags ...string) *corev1.Secret {
	t.Helper()
	before := c.WaitReady(t, namespace, name)
	c.CLI(t, append([]string{"renew", "-n", namespace, name}, flags...)...).Must(t)
	return awaitNewCertificate(t, c, before)
}

func awaitNewCertificate(t *testing.T, c *harness.Cluster, before *corev1.Secret) *corev1.Secret {
	t.Helper()
	return harness.Await(t, c, before.Namespace, before.Name, func(secret *corev1.Secret) error {
		if bytes.Equal(secret.Data["tls.crt"], before.Data["tls.crt"]) {
			return errors.New("it has the same certificate")
		}
		return nil
	})
}

// awaitServedUnder waits until the API server accepts a certificate under root.
func awaitServedUnder(t *testing.T, webhook *harness.Webhook, root []byte) {
	t.Helper()
	harness.Eventually(t, "the server to use the new root", func() error {
		if err := harness.Verify(webhook.Mount.Data()["tls.crt"], root, webhook.DNSName()); err != nil {
			return err
		}
		return webhook.Call()
	})
}

func renewSelfSigned(t *testing.T, c *harness.Cluster, lag time.Duration, renewals int) {
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationSelfSigned+rotationLeaf("webhook", "{name: self}"))
	webhook, caller := serveAndCall(t, c, namespace, "webhook", lag)

	var secret *corev1.Secret
	for range renewals {
		secret = renewAndWait(t, c, namespace, "webhook")
		caller.WaitCalls(t, 3)
	}
	if lag != harness.Never {
		awaitServedUnder(t, webhook, secret.Data["ca.crt"])
	}
	caller.WantNoFailures(t)

	if !bytes.Equal(secret.Data["ca.crt"], secret.Data["tls.crt"]) {
		t.Errorf("a self-signed ca.crt must be that one certificate")
	}
	// No root may be left of a key that was lost in a crash, and no crash may cost an issuance.
	c.WaitReady(t, namespace, "webhook")
	if got := len(harness.Roots(t, webhook.CABundle(t))); got != renewals+1 {
		t.Errorf("the bundle has %d roots after %d renewals", got, renewals)
	}
	if got := *harness.Get[cmapi.Certificate](t, c, namespace, "webhook").Status.Revision; got != renewals+1 {
		t.Errorf("the revision is %d after %d renewals", got, renewals)
	}
}

// renewRootCA renews the root of a chain. The target follows injectFrom, which
// is the leaf or, as in KEDA's manifests, the CA.
func renewRootCA(t *testing.T, c *harness.Cluster, intermediate bool, injectFrom string) {
	namespace := c.Namespace(t)
	manifests, issuer := rotationSelfSigned+rotationCA("root", "self"), "{name: root}"
	if intermediate {
		manifests, issuer = manifests+rotationCA("middle", "root"), "{name: middle}"
	}
	c.Apply(t, namespace, manifests+rotationLeaf("webhook", issuer)+rotationLeaf("client", issuer))
	webhook, caller := serveAndCall(t, c, namespace, injectFrom, 0)
	peers := keepShakingHands(t, c, namespace, time.Second)

	old := c.WaitReady(t, namespace, "root")
	root := renewAndWait(t, c, namespace, "root", "--distrust")
	if bytes.Equal(root.Data["tls.key"], old.Data["tls.key"]) {
		t.Fatal("the root kept its key")
	}
	awaitServedUnder(t, webhook, root.Data["tls.crt"])
	webhook.WaitDropped(t, harness.Leaf(t, old), "webhook", "client")
	caller.WantNoFailures(t)
	peers.WantNoFailures(t)
}

// replaceExpiringCA swaps a CA by hand when it has `left` to live.
func replaceExpiringCA(t *testing.T, c *harness.Cluster, left time.Duration) {
	namespace := c.Namespace(t)
	old := harness.NewCA(t, "old", left+10*time.Second)
	end := old.Certificate.NotAfter
	c.Create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "root"}, Data: old.Data()})
	c.Apply(t, namespace, rotationCAIssuer("root")+rotationLeaf("webhook", "{name: root}"))
	webhook, caller := serveAndCall(t, c, namespace, "webhook", time.Second)

	awaitInstant(t, end.Add(-left))
	next := harness.NewCA(t, "new", time.Hour)
	harness.Update(t, c, namespace, "root", func(secret *corev1.Secret) { secret.Data = next.Data() })
	awaitInstant(t, end.Add(time.Second))
	awaitServedUnder(t, webhook, next.CertPEM)
	webhook.WaitDropped(t, old.Certificate, "webhook")
	caller.WantNoFailures(t)
}

// awaitInstant waits for a certificate's date, which no event announces.
func awaitInstant(t *testing.T, instant time.Time) {
	t.Helper()
	harness.Eventually(t, instant.String(), func() error {
		if time.Now().Before(instant) {
			return errors.New("not yet")
		}
		return nil
	})
}

// rotateOwnRoot distrusts the last root that it rotates away from, and all before.
func rotateOwnRoot(t *testing.T, c *harness.Cluster, rotations int) {
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationOwnIssuer+rotationLeaf("webhook", rotationOwnRef)+rotationLeaf("client", rotationOwnRef))
	webhook, caller := serveAndCall(t, c, namespace, "webhook", 0)
	peers := keepShakingHands(t, c, namespace, time.Second)

	var old []*x509.Certificate
	for i := range rotations {
		server, client := c.WaitReady(t, namespace, "webhook"), c.WaitReady(t, namespace, "client")
		old = append(old, harness.Roots(t, server.Data["ca.crt"])[0])
		awaitRestingRoot(t, c, namespace, old[i])
		c.CLI(t, "rotate", "-n", namespace, "own", fmt.Sprintf("--distrust=%t", i == rotations-1)).Must(t)
		awaitNewCertificate(t, c, server)
		awaitNewCertificate(t, c, client)
	}
	for _, root := range old {
		webhook.WaitDropped(t, root, "webhook", "client")
	}
	harness.Await(t, c, namespace, "own", func(issuer *certletv1.CertletIssuer) error {
		if len(issuer.Status.Roots) != 1 || len(harness.Roots(t, issuer.Status.CABundle)) != 1 || len(issuer.Status.Conditions) != 1 {
			return fmt.Errorf("its status is %+v", issuer.Status)
		}
		return nil
	})
	caller.WantNoFailures(t)
	peers.WantNoFailures(t)
	if got := *harness.Get[cmapi.Certificate](t, c, namespace, "webhook").Status.Revision; got != rotations+1 {
		t.Errorf("the revision is %d after %d rotations", got, rotations)
	}
}

// awaitRestingRoot waits until the status of issuer "own" shows that root signs.
func awaitRestingRoot(t *testing.T, c *harness.Cluster, namespace string, root *x509.Certificate) {
	t.Helper()
	harness.Await(t, c, namespace, "own", func(issuer *certletv1.CertletIssuer) error {
		if roots, err := harness.ParseCertificates(issuer.Status.CABundle); err != nil || !roots[0].Equal(root) {
			return errors.New("its status is behind")
		}
		return nil
	})
}

// keepShakingHands makes mutual-TLS handshakes between the holders of Secrets "webhook" and "client".
func keepShakingHands(t *testing.T, c *harness.Cluster, namespace string, lag time.Duration) *harness.Caller {
	t.Helper()
	server, client := c.MountPeer(t, namespace, "webhook", lag), c.MountPeer(t, namespace, "client", lag)
	return harness.KeepCalling(t, rotationCallPause, func() error {
		_, err := harness.ShakeHands(server, client, "webhook."+namespace+".svc")
		return err
	})
}
