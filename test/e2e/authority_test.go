package e2e

import (
	"fmt"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

func TestDefaultIssuerServesStandaloneCertificates(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationLeaf("webhook", "{group: certlet.dev, kind: CertletClusterIssuer, name: default}"))
	_, caller := serveAndCall(t, c, namespace, "webhook", 0)

	harness.Update(t, c, namespace, "webhook", func(crt *cmapi.Certificate) { crt.Spec.DNSNames = append(crt.Spec.DNSNames, "vault.bank.svc") })
	awaitUnready(t, c, namespace, "webhook", `"vault.bank.svc" is not allowed`, "*."+namespace+".svc")
	caller.WantNoFailures(t)
	harness.Update(t, c, namespace, "webhook", func(crt *cmapi.Certificate) { crt.Spec.DNSNames[1] = "more." + namespace + ".svc" })
	c.WaitReady(t, namespace, "webhook")

	if table := c.Kubectl(t, "get", "certletclusterissuer", "default").Must(t); !strings.Contains(table, "ROOT EXPIRES") || !strings.Contains(table, "True") {
		t.Errorf("kubectl shows:\n%s", table)
	}
}

func TestCASecretIsLookedAfter(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationOwnIssuer+rotationLeaf("webhook", rotationOwnRef)+rotationLeaf("certlet-ca-own", rotationOwnRef))
	webhook, caller := serveAndCall(t, c, namespace, "webhook", 0)
	awaitUnready(t, c, namespace, "certlet-ca-own", "reserved")
	good := harness.Get[corev1.Secret](t, c, namespace, "certlet-ca-own")

	// A damaged CA is reported and left for its owner to restore.
	damaged := harness.Update(t, c, namespace, good.Name, func(secret *corev1.Secret) { secret.Data["authority.json"] = []byte("{") })
	c.WaitEvent(t, "CertletIssuer", namespace, "own", "Warning InvalidCASecret", "Restore it")
	awaitUnready(t, c, namespace, "webhook", "certlet-ca-own cannot be used")
	wantEqual(t, "the damaged Secret's version", harness.Get[corev1.Secret](t, c, namespace, good.Name).ResourceVersion, damaged.ResourceVersion)

	// A lost one is replaced, and its leaves move over trust first.
	leaf := harness.Get[corev1.Secret](t, c, namespace, "webhook")
	c.Delete(t, damaged)
	c.WaitEvent(t, "CertletIssuer", namespace, "own", "Warning CASecretLost")
	awaitNewCertificate(t, c, leaf)
	awaitServedUnder(t, webhook, harness.Get[certletv1.CertletIssuer](t, c, namespace, "own").Status.CABundle)
	caller.WantNoFailures(t)
}

func TestIssuerSignsThoughItsRotationCannotBeStored(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationOwnIssuer+rotationLeaf("leaf", rotationOwnRef))
	awaitRestingRoot(t, c, namespace, harness.Roots(t, c.WaitReady(t, namespace, "leaf").Data["ca.crt"])[0])
	harness.Update(t, c, namespace, "certlet-ca-own", func(secret *corev1.Secret) { secret.Immutable = new(true) })

	c.CLI(t, "rotate", "-n", namespace, "own").Must(t)
	c.WaitEvent(t, "CertletIssuer", namespace, "own", "Warning CASecretFailed", "immutable")
	renewAndWait(t, c, namespace, "leaf")
	wantEqual(t, "Ready", harness.Get[certletv1.CertletIssuer](t, c, namespace, "own").Status.Conditions[0].Status, "True")
}

func TestIssuerSpecIsValidated(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	for spec, valid := range map[string]bool{
		`{root: {duration: 720h, keyAlgorithm: RSA}, overlap: 0s}`:                     true,
		`{allow: {dnsNames: ["*.{namespace}.svc"], ipRanges: [10.0.0.0/8, fd00::/8]}}`: true,
		`{root: {duration: 30d}}`:               false,
		`{root: {duration: 59m}}`:               false,
		`{root: {keyAlgorithm: DSA}}`:           false,
		`{overlap: -1h}`:                        false,
		`{allow: {dnsNames: ["web*.example"]}}`: false,
		`{allow: {dnsNames: ["*.{ns}.svc"]}}`:   false,
		`{allow: {ipRanges: [10.0.0.1]}}`:       false,
	} {
		issuer := harness.Decode(t, fmt.Sprintf("{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {generateName: i-, namespace: %s}, spec: %s}", namespace, spec))[0]
		if err := c.Client.Create(t.Context(), issuer); valid && err != nil || !valid && !apierrors.IsInvalid(err) {
			t.Errorf("%s: %v", spec, err)
		}
	}
}

func TestIssuerIsUnobservedUntilItHasAStatus(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	for _, kind := range []string{certletv1.IssuerKind, certletv1.ClusterIssuerKind} {
		issuer := harness.Decode(t, "{apiVersion: certlet.dev/v1, kind: "+kind+", metadata: {name: "+namespace+", namespace: "+namespace+"}}")[0]
		c.Create(t, issuer)
		c.DeleteAtEnd(t, issuer)
		wantEqual[any](t, "the status of a new "+kind, issuer.Object["status"], map[string]any{"observedGeneration": int64(-1)})
		c.Kubectl(t, "wait", "-n", namespace, "--for=jsonpath={.status.observedGeneration}=1", "--timeout="+harness.Patience.String(), kind+"/"+namespace).Must(t)
	}
}
