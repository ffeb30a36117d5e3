//go:build clients

package clients

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/test/harness"
)

// mountLag is how late a pod sees a change, and is well within the settle time.
const mountLag, companySettle = 2 * time.Second, 5 * time.Second

func TestCompanyCA(t *testing.T) {
	t.Parallel()
	lab := newLab(t)
	for _, mode := range []string{"standalone", "beside cert-manager"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, harness.Options{NoControllers: true})
			if mode != "standalone" {
				c.InstallCertManager(t)
			}
			c.Install(t)
			c.Certlet = c.RunCertlet(t, "--trust-settle="+companySettle.String())
			// Each way of supplying the CA starts and ends with a root of certlet's own.
			journey := startJourney(stage{Cluster: c, t: t, namespace: c.Namespace(t)}, lab)
			journey.take(journey.byCeremony)
			journey.take(journey.byThirdParty)
			journey.calls.WantNoFailures(t)
			t.Logf("%d pairings of a certificate and roots; %d failed", journey.pairings, len(journey.faults))
			journey.faults.report(t)
		})
	}
}

// A journey takes the issuer "default" from CA to CA, while the API server calls a webhook under it
// and real clients, which mount only the published ConfigMap, call each other.
type journey struct {
	stage
	judge judge
	calls *harness.Caller
	// Each pair is what one pod sees at once, and another late.
	certificates, roots [2]*harness.Mount
	faults              faults
	pairings            int
}

func startJourney(s stage, lab *lab) *journey {
	s.CreatePublisher(s.t, certletv1.DefaultIssuerName, certletv1.Publish{ConfigMap: bundle, PKCS12: true})
	s.AwaitPublished(s.t, certletv1.DefaultIssuerName, s.namespace)
	s.issueCertificate(issuerref.Default)
	webhook := s.StartWebhook(s.t, harness.WebhookOptions{Namespace: s.namespace, Secret: "webhook", Lag: mountLag})
	webhook.Register(s.t, map[string]string{certletv1.ServingSecretAnnotation: "webhook"})
	harness.Eventually(s.t, "the webhook to answer", webhook.Call)

	j := &journey{stage: s, judge: judge{lab: lab, volume: volume(s.t.TempDir()), dnsName: s.dnsName(), published: true}, faults: faults{}}
	for i, lag := range []time.Duration{0, mountLag} {
		j.certificates[i], j.roots[i] = s.MountSecret(s.t, s.namespace, leaf, lag), s.MountConfigMap(s.t, s.namespace, bundle, lag)
		harness.Eventually(s.t, "the mounts", func() error {
			if j.certificates[i].Data() == nil || j.roots[i].Data() == nil {
				return errors.New("one is empty")
			}
			return nil
		})
	}
	j.calls = harness.KeepCalling(s.t, 50*time.Millisecond, webhook.Call)
	return j
}

// take runs through the CAs. supply gives the issuer a new intermediate under an offline root, and returns it.
func (j *journey) take(supply func(offlineRoot) *x509.Certificate) {
	first, second := newOfflineRoot(j.t, "First"), newOfflineRoot(j.t, "Second")
	for _, root := range []offlineRoot{first, first, second} {
		before := j.seen(0, 0)
		intermediate := supply(root)
		j.await("the leaf to be under the new intermediate", func(now moment) error { return harness.Leaf(j.t, now.secret).CheckSignatureFrom(intermediate) })
		if !before.root(j.t).Equal(j.seen(0, 0).root(j.t)) {
			// This is the failure that the Trust step has kept from every pairing.
			j.judge.wantRejected(j.t, j.seen(0, 0), before)
		}
		j.wantTenantRefused()
	}

	j.setSpec(func(spec *certletv1.IssuerSpec) { spec.CA = nil })
	j.await("the leaf to be under a root of certlet's own", func(now moment) error { return harness.Leaf(j.t, now.secret).CheckSignatureFrom(now.root(j.t)) })
}

func (j *journey) setSpec(edit func(*certletv1.IssuerSpec)) {
	harness.Update(j.t, j.Cluster, "", certletv1.DefaultIssuerName, func(issuer *certletv1.CertletClusterIssuer) {
		issuer.Spec.Overlap = &metav1.Duration{Duration: companySettle}
		edit(&issuer.Spec)
	})
}

func (j *journey) seen(certificate, roots int) moment {
	files := j.roots[roots].Data()
	return moment{
		secret:    &corev1.Secret{Data: j.certificates[certificate].Data()},
		configMap: &corev1.ConfigMap{Data: map[string]string{cmmeta.TLSCAKey: string(files[cmmeta.TLSCAKey])}, BinaryData: files},
	}
}

// await makes handshakes until the rotation is over, and check holds for what the late pod sees.
func (j *journey) await(what string, check func(moment) error) {
	j.t.Helper()
	openSSL, java := j.judge.configMapPeers[0], j.judge.publishedPeer
	harness.Eventually(j.t, what, func() error {
		late := j.seen(1, 1)
		for _, m := range []moment{j.seen(0, 1), j.seen(1, 0)} {
			j.pairings++
			j.judge.meetIn(j.t, j.faults, []peer{openSSL, java}, m, m)
		}
		if issuer := harness.Get[certletv1.CertletClusterIssuer](j.t, j.Cluster, "", certletv1.DefaultIssuerName); meta.IsStatusConditionTrue(issuer.Status.Conditions, certletv1.ConditionRotating) {
			return errors.New("the issuer is rotating")
		}
		return check(late)
	})
}

func (j *journey) wantTenantRefused() {
	j.t.Helper()
	theirs := harness.NewCertificate(j.Namespace(j.t), leaf)
	theirs.Spec.IssuerRef, theirs.Spec.DNSNames = issuerref.Default, []string{j.dnsName()}
	j.Create(j.t, theirs)
	j.WaitEvent(j.t, cmapi.CertificateKind, theirs.Namespace, leaf, "Warning", j.dnsName(), "is not allowed")
}

// byCeremony follows docs/guides/company-ca.md.
func (j *journey) byCeremony(root offlineRoot) *x509.Certificate {
	signed := root.sign(j.CLI(j.t, "ca", "request", "default").Must(j.t))
	j.CLI(j.t, "ca", "accept", "default", j.WriteFile(j.t, "answer.pem", slices.Concat(signed, root.certificate()))).Must(j.t)
	return harness.Roots(j.t, signed)[0]
}

// byThirdParty has a Certificate keep the intermediate, and answers its request as an issuer of another group would.
func (j *journey) byThirdParty(root offlineRoot) *x509.Certificate {
	const name = "corp"
	crt := &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: name}, Spec: cmapi.CertificateSpec{
		SecretName: name, IsCA: true, CommonName: "Example Corp cluster CA", PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm},
		IssuerRef: cmmeta.IssuerReference{Group: "pki.example.com", Kind: "Vault", Name: "corp"},
	}}
	if j.Exists(j.t, crt.DeepCopy()) {
		j.CLI(j.t, "renew", name, "--namespace=certlet").Must(j.t)
	} else {
		j.Create(j.t, crt)
		j.setSpec(func(spec *certletv1.IssuerSpec) { spec.CA = &certletv1.SuppliedCA{SecretName: name} })
	}
	var signed []byte
	harness.Eventually(j.t, "a request to answer", func() error {
		var requests cmapi.CertificateRequestList
		harness.Must(j.t, j.Client.List(j.t.Context(), &requests, client.InNamespace("certlet")))
		i := slices.IndexFunc(requests.Items, func(request cmapi.CertificateRequest) bool { return request.Status.Certificate == nil })
		if i < 0 {
			return errors.New("there is none")
		}
		request := &requests.Items[i]
		signed = root.sign(string(request.Spec.Request), "-extfile", j.WriteFile(j.t, "ca.cnf", []byte("basicConstraints=critical,CA:TRUE"))) // a Certificate's CSR does not ask for it
		request.Status.Certificate, request.Status.CA = signed, root.certificate()
		request.Status.Conditions = append(request.Status.Conditions, cmapi.CertificateRequestCondition{Type: cmapi.CertificateRequestConditionReady, Status: cmmeta.ConditionTrue, Reason: "Issued"})
		return j.Client.Status().Update(j.t.Context(), request)
	})
	return harness.Roots(j.t, signed)[0]
}

// An offlineRoot is a directory in which OpenSSL keeps a root. certlet never sees its key.
type offlineRoot struct {
	t   *testing.T
	dir string
}

func newOfflineRoot(t *testing.T, name string) offlineRoot {
	r := offlineRoot{t, t.TempDir()}
	r.openSSL("req", "-x509", "-newkey", "rsa:2048", "-noenc", "-keyout", "root.key", "-out", "root.crt", "-days", "3650",
		"-subj", fmt.Sprintf("/O=Example Corp/CN=%s root", name), "-addext", "keyUsage=critical,keyCertSign,cRLSign")
	return r
}

func (r offlineRoot) openSSL(args ...string) []byte {
	r.t.Helper()
	command := exec.Command(harness.Tool(r.t, "openssl"), args...)
	command.Dir = r.dir
	return []byte(harness.Exec(r.t, command).Must(r.t))
}

func (r offlineRoot) certificate() []byte { return r.openSSL("x509", "-in", "root.crt") }

func (r offlineRoot) sign(csr string, args ...string) []byte {
	r.t.Helper()
	harness.Must(r.t, os.WriteFile(filepath.Join(r.dir, "certlet.csr"), []byte(csr), 0o600))
	return r.openSSL(append([]string{"x509", "-req", "-in", "certlet.csr", "-CA", "root.crt", "-CAkey", "root.key", "-days", "1095", "-copy_extensions", "copy"}, args...)...)
}
