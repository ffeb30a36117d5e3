package e2e

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/google/go-cmp/cmp"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"software.sslmate.com/src/go-pkcs12"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// awaitUnready waits for Ready=False with a message that has every part.
func awaitUnready(t *testing.T, c *harness.Cluster, namespace, name string, parts ...string) {
	t.Helper()
	harness.Await(t, c, namespace, name, func(crt *cmapi.Certificate) error {
		ready := apiutil.GetCertificateCondition(crt, cmapi.CertificateConditionReady)
		if ready == nil || ready.Status == cmmeta.ConditionTrue || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(ready.Reason+": "+ready.Message, part) }) {
			return fmt.Errorf("want it not Ready, with %q, have %+v", parts, ready)
		}
		return nil
	})
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

const everyOption = `
---
apiVersion: v1
kind: Secret
metadata: {name: password}
stringData: {password: hunter22}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: stamped}
spec:
  ca: {secretName: middle, crlDistributionPoints: [http://crl.example], ocspServers: [http://ocsp.example]}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: full}
spec:
  secretName: full
  issuerRef: {name: stamped}
  commonName: 100% full
  subject: {organizations: ["Shop, Inc."], countries: [NZ], serialNumber: "7"}
  dnsNames: [a.example, "*.b.example"]
  ipAddresses: [10.0.0.1, "::1"]
  uris: [spiffe://example/shop]
  emailAddresses: [shop@example.com]
  usages: [digital signature, client auth, server auth]
  duration: 48h
  renewBeforePercentage: 25
  privateKey: {algorithm: ECDSA, size: 384, encoding: PKCS8, rotationPolicy: Never}
  secretTemplate: {labels: {team: shop}, annotations: {note: "%s"}}
  additionalOutputFormats: [{type: DER}, {type: CombinedPEM}]
  keystores:
    pkcs12: {create: true, profile: Modern2023, passwordSecretRef: {name: password, key: password}}
    jks: {create: true, alias: shop, password: literal}
`

func TestCertificateWithEveryOption(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, everyOption+rotationSelfSigned+rotationCA("root", "self")+rotationCA("middle", "root"))
	secret := c.WaitReady(t, namespace, "full")
	leaf, data := harness.Leaf(t, secret), secret.Data

	wantEqual(t, "type", secret.Type, corev1.SecretTypeTLS)
	wantEqual(t, "labels", secret.Labels, map[string]string{"team": "shop", "controller.cert-manager.io/fao": "true"})
	delete(secret.Annotations, certletv1.IssuanceAnnotation)
	wantEqual(t, "annotations", secret.Annotations, map[string]string{
		"note":                                  "%s",
		"cert-manager.io/certificate-name":      "full",
		"cert-manager.io/issuer-name":           "stamped",
		"cert-manager.io/issuer-kind":           "",
		"cert-manager.io/issuer-group":          "",
		"cert-manager.io/common-name":           "100% full",
		"cert-manager.io/alt-names":             "a.example,*.b.example",
		"cert-manager.io/ip-sans":               "10.0.0.1,::1",
		"cert-manager.io/uri-sans":              "spiffe://example/shop",
		"cert-manager.io/email-sans":            "shop@example.com",
		"cert-manager.io/subject-organizations": `"Shop, Inc."`,
		"cert-manager.io/subject-countries":     "NZ",
		"cert-manager.io/subject-serialnumber":  "7",
	})
	wantEqual(t, "ca.crt", data["ca.crt"], c.WaitReady(t, namespace, "root").Data["tls.crt"])
	harness.Must(t, harness.Verify(data["tls.crt"], data["ca.crt"], "x.b.example"))
	wantEqual(t, "lifetime", leaf.NotAfter.Sub(leaf.NotBefore), 48*time.Hour)
	wantEqual(t, "usages", leaf.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth})
	wantEqual(t, "stamps", slices.Concat(leaf.CRLDistributionPoints, leaf.OCSPServer), []string{"http://crl.example", "http://ocsp.example"})
	wantEqual(t, "curve", leaf.PublicKey.(*ecdsa.PublicKey).Params().BitSize, 384)

	block, _ := pem.Decode(data["tls.key"])
	wantEqual(t, "key encoding", block.Type, "PRIVATE KEY")
	wantEqual(t, "key.der", data["key.der"], block.Bytes)
	_, err := tls.X509KeyPair(data["tls-combined.pem"], data["tls-combined.pem"])
	harness.Must(t, err)
	_, inP12, chain, err := pkcs12.DecodeChain(data["keystore.p12"], "hunter22")
	harness.Must(t, err)
	trusted, err := pkcs12.DecodeTrustStore(data["truststore.p12"], "hunter22")
	harness.Must(t, err)
	wantEqual(t, "PKCS#12", []bool{inP12.Equal(leaf), len(chain) == 2, len(trusted) == 1}, []bool{true, true, true})
	for file, aliases := range map[string][]string{"keystore.jks": {"ca", "shop"}, "truststore.jks": {"ca"}} {
		store := keystore.New(keystore.WithOrderedAliases())
		harness.Must(t, store.Load(bytes.NewReader(data[file]), []byte("literal")))
		wantEqual(t, file, store.Aliases(), aliases)
	}

	status := harness.Get[cmapi.Certificate](t, c, namespace, "full").Status
	wantEqual(t, "times", []int64{status.NotBefore.Unix(), status.NotAfter.Unix(), status.RenewalTime.Unix()},
		[]int64{leaf.NotBefore.Unix(), leaf.NotAfter.Unix(), leaf.NotAfter.Add(-12 * time.Hour).Unix()})

	// What the spec no longer asks for goes, with no reissue. What others put there stays.
	harness.Update(t, c, namespace, "full", func(secret *corev1.Secret) { secret.Data["theirs"] = []byte("x") })
	harness.Update(t, c, namespace, "full", func(crt *cmapi.Certificate) {
		crt.Spec.SecretTemplate, crt.Spec.Keystores, crt.Spec.AdditionalOutputFormats = nil, nil, nil
	})
	plain := c.WaitReady(t, namespace, "full")
	wantEqual(t, "keys", slices.Sorted(maps.Keys(plain.Data)), []string{"ca.crt", "theirs", "tls.crt", "tls.key"})
	wantEqual(t, "template", plain.Labels["team"]+plain.Annotations["note"], "")
	wantEqual(t, "certificate", plain.Data["tls.crt"], data["tls.crt"])
	wantEqual(t, "the key under rotationPolicy Never", renewAndWait(t, c, namespace, "full").Data["tls.key"], data["tls.key"])

	harness.Update(t, c, namespace, "full", func(crt *cmapi.Certificate) { crt.Spec.PrivateKey.Size = 256 })
	awaitUnready(t, c, namespace, "full", "rotationPolicy is Never")
}

func TestCertificateIsReissued(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationSelfSigned+rotationLeaf("leaf", "{name: self}"))
	edit := func(change func(*cmapi.CertificateSpec)) func() {
		return func() { harness.Update(t, c, namespace, "leaf", func(crt *cmapi.Certificate) { change(&crt.Spec) }) }
	}
	overwrite := func(data map[string][]byte) func() {
		return func() {
			harness.Update(t, c, namespace, "leaf", func(secret *corev1.Secret) { maps.Copy(secret.Data, data) })
		}
	}
	other := harness.NewCA(t, "other", time.Hour)
	causes := []func(){
		edit(func(spec *cmapi.CertificateSpec) { spec.DNSNames = append(spec.DNSNames, "more.example") }),
		edit(func(spec *cmapi.CertificateSpec) { spec.Duration = &metav1.Duration{Duration: time.Hour} }),
		edit(func(spec *cmapi.CertificateSpec) { spec.PrivateKey.Algorithm = cmapi.Ed25519KeyAlgorithm }),
		func() { c.Delete(t, harness.Get[corev1.Secret](t, c, namespace, "leaf")) },
		overwrite(map[string][]byte{"tls.key": other.KeyPEM}),
		overwrite(other.Data()),
		func() { c.CLI(t, "renew", "-n", namespace, "leaf").Must(t) },
	}
	for i, cause := range causes {
		before := c.WaitReady(t, namespace, "leaf")
		cause()
		harness.Await(t, c, namespace, "leaf", func(crt *cmapi.Certificate) error {
			if *crt.Status.Revision != i+2 {
				return fmt.Errorf("after cause %d the revision is %d", i, *crt.Status.Revision)
			}
			return harness.Ready(crt)
		})
		after := c.WaitReady(t, namespace, "leaf")
		harness.Must(t, harness.Verify(after.Data["tls.crt"], after.Data["ca.crt"], "leaf."+namespace+".svc"))
		if bytes.Equal(after.Data["tls.key"], before.Data["tls.key"]) {
			t.Errorf("after cause %d the key is the same", i)
		}
	}
	harness.Must(t, c.CertletWrites(t).In(namespace).Where(func(w harness.Write) bool { return w.Resource == "certificaterequests" }).AtMost(0))
}

func TestCertificateIsRenewedOnTime(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationSelfSigned+rotationLeaf("leaf", "{name: self}")+"  duration: 1h\n  renewBefore: 59m55s\n")
	first := c.WaitReady(t, namespace, "leaf")
	gap := harness.Leaf(t, awaitNewCertificate(t, c, first)).NotBefore.Sub(harness.Leaf(t, first).NotBefore)
	c.Delete(t, harness.Get[cmapi.Certificate](t, c, namespace, "leaf"))
	if gap < 5*time.Second {
		t.Errorf("it was renewed after %s, before its time", gap)
	}
}

func TestBrokenIssuerIsExplainedAndHarmless(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationLeaf("leaf", "{name: root}"))
	awaitUnready(t, c, namespace, "leaf", `Issuer "root" does not exist`, "create it")
	c.Apply(t, namespace, rotationCAIssuer("root"))
	awaitUnready(t, c, namespace, "leaf", "CA Secret "+namespace+"/root does not exist")

	ca := harness.NewCA(t, "root", time.Hour)
	c.Create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "root"}, Data: ca.Data()})
	good := c.WaitReady(t, namespace, "leaf")
	setCA := func(data map[string][]byte) {
		harness.Update(t, c, namespace, "root", func(secret *corev1.Secret) { secret.Data = data })
	}
	expired := harness.Sign(t, nil, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(-time.Hour)})
	for cause, data := range map[string]map[string][]byte{
		"is not a CA":          ca.Issue(t, "leaf.example").Data(),
		"expired at":           expired.Data(),
		"does not belong":      {"tls.crt": ca.CertPEM, "tls.key": expired.KeyPEM},
		"base64-encoded twice": {"tls.crt": base64.StdEncoding.AppendEncode(nil, ca.CertPEM), "tls.key": ca.KeyPEM},
	} {
		setCA(data)
		awaitUnready(t, c, namespace, "leaf", cause)
		awaitIssuerSays(t, c, namespace, "root", cause)
	}
	// The same CA, as Notepad would save it.
	notepad := func(text []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	}
	setCA(map[string][]byte{"tls.crt": notepad(ca.CertPEM), "tls.key": notepad(ca.KeyPEM)})
	awaitIssuerSays(t, c, namespace, "root", "Signing CA verified")
	c.WaitReady(t, namespace, "leaf")

	c.Apply(t, namespace, `
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: acme}
spec: {acme: {server: "https://acme.invalid", privateKeySecretRef: {name: account}}}`)
	harness.Update(t, c, namespace, "leaf", func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = "acme" })
	awaitUnready(t, c, namespace, "leaf", "ACME issuers need cert-manager")
	awaitIssuerSays(t, c, namespace, "acme", "ACME issuers need cert-manager")
	c.WaitEvent(t, "Certificate", namespace, "leaf", "Warning IssuerNotReady", "ACME")

	// Admission cannot parse a cron expression, so this reaches the controller.
	harness.Update(t, c, namespace, "leaf", func(crt *cmapi.Certificate) {
		crt.Spec.IssuerRef.Name = "root"
		crt.Spec.Renewal = &cmapi.CertificateRenewal{Policy: cmapi.CertificateRenewalPolicyRenewBefore, Windows: []cmapi.CertificateRenewalWindows{
			{Cron: "0 2 * * *", Timezone: "Mars/Olympus", WindowDuration: &metav1.Duration{Duration: time.Hour}},
		}}
	})
	awaitUnready(t, c, namespace, "leaf", "The spec is invalid", "Mars/Olympus")
	harness.Update(t, c, namespace, "leaf", func(crt *cmapi.Certificate) { crt.Spec.Renewal = nil })
	wantEqual(t, "the Secret's version", c.WaitReady(t, namespace, "leaf").ResourceVersion, good.ResourceVersion)
}

func awaitIssuerSays(t *testing.T, c *harness.Cluster, namespace, name, part string) {
	t.Helper()
	harness.Await(t, c, namespace, name, func(issuer *cmapi.Issuer) error {
		if len(issuer.Status.Conditions) != 1 || !strings.Contains(issuer.Status.Conditions[0].Message, part) {
			return fmt.Errorf("want %q, have %+v", part, issuer.Status.Conditions)
		}
		return nil
	})
}

func TestCertificateThatIsItsOwnCADoesNotLoop(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationSelfSigned+rotationCA("root", "self"))
	c.WaitReady(t, namespace, "root")
	harness.Update(t, c, namespace, "root", func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = "root" })
	c.WaitReady(t, namespace, "root")
	harness.Consistently(t, 2*time.Second, "one reissue", func() error {
		if revision := *harness.Get[cmapi.Certificate](t, c, namespace, "root").Status.Revision; revision != 2 {
			return errors.New("there were more")
		}
		return nil
	})
}
