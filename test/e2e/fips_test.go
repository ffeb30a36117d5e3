package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"software.sslmate.com/src/go-pkcs12"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/harness"
)

// Any build takes this setting. It is the one under which Go panics, which the harness looks for.
func TestFIPSEnforced(t *testing.T) {
	t.Parallel()
	cluster := testFIPSRefusals(t, "only")
	namespace := cluster.Namespace(t)
	cluster.Create(t, &corev1.Secret{ObjectMeta: harness.NewCertificate(namespace, "aws").ObjectMeta},
		harness.NewImport(namespace, "shop", certletv1.ACMSource{ARN: "arn:aws:acm:eu-west-1:111122223333:certificate/00000000-0000-0000-0000-000000000000", CredentialsSecretRef: &certletv1.CredentialsSecretRef{Name: "aws"}}))
	cluster.WaitImport(t, namespace, "shop", pki.ReasonForbiddenByFIPS, "HMAC-SHA-1")
}

// testFIPSRefusals has certlet fill a namespace outside FIPS mode, and then restarts it in that mode.
func testFIPSRefusals(t *testing.T, mode string) *harness.Cluster {
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	cluster.Install(t)
	namespace := cluster.Namespace(t)
	cluster.Certlet = cluster.NewCertlet(t, "--leader-elect=false", "--trust-settle=1s")
	cluster.Certlet.Env = []string{"GODEBUG=fips140=off"}
	cluster.Certlet.Start(t)

	ownIssuer, password := certletIssuerRef(certletv1.IssuerKind, "own"), new("short")
	jks := &cmapi.CertificateKeystores{JKS: &cmapi.JKSKeystore{Create: true, Password: password}}
	p12 := func(profile cmapi.PKCS12Profile) *cmapi.CertificateKeystores {
		return &cmapi.CertificateKeystores{PKCS12: &cmapi.PKCS12Keystore{Create: true, Password: password, Profile: profile}}
	}
	create := func(name string, issuer cmmeta.IssuerReference, keystores *cmapi.CertificateKeystores) {
		crt := serviceCertificate(namespace, name, issuer)
		crt.Spec.Keystores = keystores
		cluster.Create(t, crt)
	}
	awaitRefusal := func(name, cause string) {
		t.Helper()
		harness.Await(t, cluster, namespace, name, func(crt *cmapi.Certificate) error {
			if text := fmt.Sprint(crt.Status.Conditions); harness.Ready(crt) == nil || !strings.Contains(text, "FIPS 140-3 mode forbids "+cause) {
				return fmt.Errorf("want a refusal of %s, and its conditions are %s", cause, text)
			}
			return nil
		})
	}
	secretOf := func(name string) *corev1.Secret { return harness.Get[corev1.Secret](t, cluster, namespace, name) }

	cluster.Apply(t, namespace, "{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: own}}")
	create("earlier", ownIssuer, jks)
	create("plain", ownIssuer, nil)
	earlier, plain := cluster.WaitReady(t, namespace, "earlier"), cluster.WaitReady(t, namespace, "plain")
	cluster.Certlet.Env = append(acmtest.Env(acmtest.Start(t).URL), "GODEBUG=fips140="+mode)
	cluster.Certlet.Restart(t)
	if log := cluster.Certlet.Log(); !strings.Contains(log, `"fips140":"`+mode+`"`) {
		t.Errorf("the start-up line does not give the mode:\n%s", log)
	}

	t.Log("forbidden keystores are refused, and cost no Secret")
	create("jks", ownIssuer, jks)
	create("default", ownIssuer, p12(""))
	create("modern2023", ownIssuer, p12(cmapi.Modern2023PKCS12Profile))
	create("modern2026", ownIssuer, p12(cmapi.Modern2026PKCS12Profile))
	harness.Update(t, cluster, namespace, "plain", func(crt *cmapi.Certificate) { crt.Spec.Keystores = p12(cmapi.LegacyDESPKCS12Profile) })
	awaitRefusal("jks", "JKS")
	awaitRefusal("default", "the PKCS#12 profile LegacyRC2")
	awaitRefusal("modern2023", "the PKCS#12 profile Modern2023")
	awaitRefusal("plain", "the PKCS#12 profile LegacyDES")
	cluster.WaitEvent(t, cmapi.CertificateKind, namespace, "earlier", "Warning ForbiddenByFIPS", "cannot be renewed")
	if cluster.WaitReady(t, namespace, "earlier").ResourceVersion != earlier.ResourceVersion || secretOf("plain").ResourceVersion != plain.ResourceVersion {
		t.Error("a good Secret has been written")
	}
	_, _, _, err := pkcs12.DecodeChain(cluster.WaitReady(t, namespace, "modern2026").Data[cmapi.PKCS12SecretKey], *password)
	harness.Must(t, err)

	t.Log("a published truststore takes no cryptography")
	cluster.Apply(t, "", `{apiVersion: certlet.dev/v1, kind: CertletClusterIssuer, metadata: {name: corp}, spec: {publish: {configMap: corp-ca, pkcs12: true}}}`)
	_, err = pkcs12.DecodeTrustStore(harness.Await[corev1.ConfigMap](t, cluster, namespace, "corp-ca", nil).BinaryData[cmapi.PKCS12TruststoreKey], "")
	harness.Must(t, err)

	t.Log("an old root works above a sound CA, and not as the CA")
	shortKey, err := rsa.GenerateKey(rand.Reader, 1024)
	harness.Must(t, err)
	old := oldRoot(t, shortKey)
	sound := harness.NewCA(t, "sound", time.Hour)
	soundDER, err := x509.CreateCertificate(rand.Reader, withSignature(sound.Certificate, x509.SHA256WithRSA), old.Certificate, sound.Certificate.PublicKey, shortKey)
	harness.Must(t, err)
	sound.CertPEM = append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: soundDER}), old.CertPEM...)
	cluster.CreateCAIssuer(t, namespace, sound)
	create("under-old", cmmeta.IssuerReference{Name: harness.IssuerName}, nil)
	if roots := harness.Roots(t, cluster.WaitReady(t, namespace, "under-old").Data[cmmeta.TLSCAKey]); !roots[0].Equal(old.Certificate) {
		t.Errorf("ca.crt has %q, want the old root", roots[0].Subject)
	}
	cluster.ReplaceCA(t, namespace, old)
	awaitRefusal("under-old", "an RSA key of 1024 bits")

	t.Log("nor does it take the place of a certlet issuer's CA")
	harness.Update(t, cluster, namespace, "own", func(issuer *certletv1.CertletIssuer) {
		issuer.Spec.CA = &certletv1.SuppliedCA{SecretName: harness.IssuerName}
	})
	cluster.WaitEvent(t, certletv1.IssuerKind, namespace, "own", "Warning ForbiddenByFIPS", "an RSA key of 1024 bits")
	create("still-signed", ownIssuer, nil)
	cluster.WaitReady(t, namespace, "still-signed")
	harness.Update(t, cluster, namespace, "own", func(issuer *certletv1.CertletIssuer) { issuer.Spec.CA = nil })

	t.Log("keys and requests")
	odd := serviceCertificate(namespace, "odd", ownIssuer)
	odd.Spec.PrivateKey = &cmapi.CertificatePrivateKey{Size: 2049}
	request, _ := harness.NewRequest(t, namespace, "sha1", ownIssuer)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{SignatureAlgorithm: x509.SHA1WithRSA, Subject: pkix.Name{CommonName: "a"}}, shortKey)
	harness.Must(t, err)
	request.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr})
	cluster.Create(t, odd, request)
	awaitRefusal("odd", "an RSA key of 2049 bits")
	awaitAnswer(t, cluster, request, "Failed", "FIPS 140-3 mode forbids a signature with SHA1-RSA")

	t.Log("a distrust reaches a Secret whose truststore cannot be encoded")
	root := harness.Roots(t, earlier.Data[cmmeta.TLSCAKey])[0]
	distrust := func(fingerprint string) harness.Result {
		command := cluster.Command(harness.Binary(t), "distrust", "own", fingerprint, "--namespace", namespace)
		command.Env = append(command.Env, "GODEBUG=fips140="+mode)
		return harness.Exec(t, command)
	}
	if result := distrust(strings.Repeat("ab", 20)); result.Code != 1 || !strings.Contains(result.Stderr, "forbids a SHA-1 fingerprint") {
		t.Errorf("want a SHA-1 fingerprint refused, and got %s", result)
	}
	distrust(pki.Fingerprint(root)).Must(t)
	harness.Await(t, cluster, namespace, "earlier", func(secret *corev1.Secret) error {
		if held, _ := pki.ParseCertificates(secret.Data[cmmeta.TLSCAKey]); held.Contains(root) || secret.Data[cmapi.JKSTruststoreKey] != nil {
			return errors.New("it still trusts the root")
		}
		return nil
	})
	cluster.WaitEvent(t, cmapi.CertificateKind, namespace, "earlier", "Warning TruststoreRemoved")
	return cluster
}

// oldRoot is self-signed with SHA-1.
func oldRoot(t *testing.T, key *rsa.PrivateKey) *harness.KeyPair {
	template := withSignature(harness.NewCA(t, "old", time.Hour).Certificate, x509.SHA1WithRSA)
	template.PublicKey = key.Public()
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	harness.Must(t, err)
	root, err := x509.ParseCertificate(der)
	harness.Must(t, err)
	return &harness.KeyPair{
		Certificate: root, CertPEM: pki.PEM(root),
		KeyPEM: pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
	}
}

func withSignature(cert *x509.Certificate, algorithm x509.SignatureAlgorithm) *x509.Certificate {
	template := *cert
	template.SignatureAlgorithm = algorithm
	return &template
}
