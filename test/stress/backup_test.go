//go:build stress

package stress

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

const (
	backedUpIssuer  = "{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: own}}"
	backedUpObjects = backedUpIssuer + `
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: root}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: root, annotations: {certlet.dev/delete-secret: "true"}},
 spec: {secretName: root, isCA: true, commonName: root, issuerRef: {name: self}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: under-ca},
 spec: {secretName: under-ca, dnsNames: [a.shop.svc], issuerRef: {name: ca}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: under-own},
 spec: {secretName: under-own, dnsNames: [b.shop.svc], issuerRef: {group: certlet.dev, kind: CertletIssuer, name: own}}}
`
	backedUpService = `{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {certlet.dev/serving-secret: serving}}, spec: {ports: [{port: 443}]}}`
)

func TestBackupPageMovesEverythingToANewCluster(t *testing.T) {
	t.Parallel()
	const namespace = "shop"
	steps, home := documentedBlocks(t, "backup.md", "sh"), t.TempDir()
	run := func(c *harness.Cluster, blocks ...string) string {
		t.Helper()
		// The reader keeps one shell, in which the first block has set backup.
		script := `kubectl() { "$KUBECTL" "$@"; }; jq() { "$JQ" "$@"; }; backup=~/certlet-backup` + "\n" + strings.Join(blocks, "\n")
		command := c.Command("bash", "-e", "-o", "pipefail", "-c", script)
		command.Env = append(command.Env, "HOME="+home, "KUBECTL="+harness.Tool(t, "kubectl"), "JQ="+harness.Tool(t, "jq"))
		return harness.Exec(t, command).Must(t)
	}
	start := func() *harness.Cluster {
		c := harness.Start(t, harness.Options{RunArgs: []string{"--trust-settle=2s"}})
		c.Create(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
		return c
	}
	lost, c := start(), start()
	lost.Apply(t, namespace, backedUpObjects+"---\n"+backedUpService)
	saved := map[string]*corev1.Secret{}
	for _, name := range []string{"root", "under-ca", "under-own", "serving"} {
		saved[name] = lost.WaitReady(t, namespace, name)
	}
	// As one that cert-manager made for an Ingress: it has an owner, and not certlet's label.
	owned := harness.NewCertificate(namespace, "owned")
	harness.Must(t, controllerutil.SetOwnerReference(saved["root"], owned, lost.Client.Scheme()))
	lost.Create(t, owned)
	// Verify compares the saved statuses, which can lag behind the leaves.
	run(lost, "kubectl wait -A --all --for=condition=Ready certletclusterissuers,certletissuers --timeout="+harness.Patience.String())
	run(lost, steps["Save"]...)

	// Until the garbage collector knows a kind, it would spare a Secret with a stale owner of that kind.
	probe := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe", OwnerReferences: saved["root"].OwnerReferences}}
	c.Create(t, probe)
	c.WaitGone(t, probe)

	run(c, steps["Restore"]...)
	if c.Exists(t, owned) {
		t.Error("a Certificate that its owner will make again was restored")
	}
	c.Apply(t, namespace, backedUpService)
	for name, before := range saved {
		if after := c.WaitReady(t, namespace, name); !bytes.Equal(after.Data["tls.crt"], before.Data["tls.crt"]) || !bytes.Equal(after.Data["ca.crt"], before.Data["ca.crt"]) {
			t.Errorf("Certificate %s was reissued", name)
		}
	}
	run(c, steps["Verify"]...) // exits with 1 if the roots differ

	// Too late: the issuer comes back without its CA.
	root := harness.Get[certletv1.CertletIssuer](t, lost, namespace, "own").Status.Roots[0].Fingerprint
	awaitLeaf := func(underOldRoot bool) {
		t.Helper()
		harness.Await(t, c, namespace, "under-own", func(secret *corev1.Secret) error {
			if err := harness.Verify(secret.Data["tls.crt"], saved["under-own"].Data["ca.crt"], ""); (err == nil) != underOldRoot {
				return errors.New("it is under the other root")
			}
			return nil
		})
	}
	c.Delete(t, harness.Get[certletv1.CertletIssuer](t, c, namespace, "own"))
	c.WaitGone(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "certlet-ca-own"}})
	c.Apply(t, namespace, backedUpIssuer)
	c.WaitEvent(t, certletv1.IssuerKind, namespace, "own", "Warning CASecretLost", root[:12])
	awaitLeaf(false)
	if shown := run(c, steps["Verify"][0]+"true"); strings.Contains(shown, "those of the backup") {
		t.Errorf("the page's check misses the new CA:\n%s", shown)
	}
	run(c, steps["Restore"][0], steps["Restoring too late"][0])
	awaitLeaf(true)
	harness.Await(t, c, namespace, "own", func(issuer *certletv1.CertletIssuer) error {
		if roots := issuer.Status.Roots; len(roots) != 2 || roots[0].Fingerprint != root || roots[1].State != certletv1.RootOrphaned {
			return errors.New("it does not list the saved root, and the other as orphaned")
		}
		return nil
	})
}
