package sim_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/manager"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/test/sim"
)

const (
	namespace = "test"
	day       = 24 * time.Hour
	// handKept names the CA Secret that swapCA writes, and its Issuer.
	handKept = "hand-kept"
)

// The names of the loops that tests hold back.
const (
	injectLoop      = "inject"
	requestLoop     = "request"
	certificateLoop = "certificate"
)

var trustSettle = manager.DefaultOptions().TrustSettle

// path is how Certificates are signed, as a value of --certificate-requests.
type path string

const (
	directPath  path = "auto"
	requestPath path = "always"
)

// world is a cluster that runs certlet. A Certificate, its Secret and its target
// all have the same name.
type world struct {
	*sim.Cluster
	t sim.T
	// writesMayFail is set while the test has made some object unwritable.
	writesMayFail bool
}

func newWorld(t sim.T, p path) *world {
	options := manager.DefaultOptions()
	options.Namespace, options.CertificateRequests = "certlet", string(p)
	w := &world{Cluster: sim.New(t, sim.Certlet(options)), t: t}
	w.OnPass = w.checkPass
	return w
}

// checkPass allows a pass to fail only by losing a race. A retry would hide other
// failures, such as a read of a kind that is not watched.
func (w *world) checkPass(pass sim.Pass) {
	if pass.Err != nil && !kube.IsRace(pass.Err) && (!w.writesMayFail || !apierrors.IsForbidden(pass.Err)) {
		w.t.Fatalf("a pass of %s %s failed: %v", pass.Loop, pass.Key, pass.Err)
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func dnsName(leaf string) string { return leaf + "." + namespace + ".svc" }

func (w *world) addSelfSignedIssuer() cmmeta.IssuerReference {
	return w.addIssuer("self-signed", cmapi.IssuerConfig{SelfSigned: &cmapi.SelfSignedIssuer{}})
}

// addCAIssuer adds an Issuer that signs with the Secret of the same name.
func (w *world) addCAIssuer(name string) cmmeta.IssuerReference {
	return w.addIssuer(name, cmapi.IssuerConfig{CA: &cmapi.CAIssuer{SecretName: name}})
}

func (w *world) addIssuer(name string, config cmapi.IssuerConfig) cmmeta.IssuerReference {
	w.Create(&cmapi.Issuer{ObjectMeta: named(name), Spec: cmapi.IssuerSpec{IssuerConfig: config}})
	return cmmeta.IssuerReference{Name: name}
}

func newCertificate(name string, issuer cmmeta.IssuerReference) *cmapi.Certificate {
	return &cmapi.Certificate{ObjectMeta: named(name), Spec: cmapi.CertificateSpec{
		SecretName: name, IssuerRef: issuer, PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm},
	}}
}

// addLeaf adds a Certificate, and a target that follows the Certificate named follows.
func (w *world) addLeaf(name string, issuer cmmeta.IssuerReference, follows string) {
	crt := newCertificate(name, issuer)
	crt.Spec.DNSNames = []string{dnsName(name)}
	w.Create(crt, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{cmapi.WantInjectAnnotation: namespace + "/" + follows}},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:         "check.example.com",
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: namespace, Name: name}},
		}},
	})
}

// addCA adds a CA that is a Certificate, and returns an Issuer that signs with it.
func (w *world) addCA(name string, issuer cmmeta.IssuerReference, lifetime time.Duration) cmmeta.IssuerReference {
	crt := newCertificate(name, issuer)
	crt.Spec.IsCA, crt.Spec.CommonName, crt.Spec.Duration = true, name, &metav1.Duration{Duration: lifetime}
	w.Create(crt)
	return w.addCAIssuer(name)
}

type keyChoice string

const (
	newKey  keyChoice = "a new key"
	sameKey keyChoice = "the same key"
)

// swapCA puts a new root in the hand-kept CA Secret.
func (w *world) swapCA(lifetime time.Duration, choice keyChoice) *x509.Certificate {
	secret := w.secret(handKept)
	keyPEM := secret.Data[corev1.TLSPrivateKeyKey]
	if choice == newKey {
		fresh, err := cmpki.GenerateECPrivateKey(cmpki.ECCurve256)
		w.must(err)
		keyPEM, err = cmpki.EncodePKCS8PrivateKey(fresh)
		w.must(err)
	}
	key, err := pki.ParseKey(keyPEM)
	w.must(err)
	chain, err := pki.SelfSign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "root"}, PublicKey: key.Public(), NotBefore: w.Now(), NotAfter: w.Now().Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, key)
	w.must(err)
	if secret.Data == nil {
		w.Create(secret)
	}
	w.Edit(secret, func() {
		secret.Data = map[string][]byte{corev1.TLSPrivateKeyKey: keyPEM, corev1.TLSCertKey: pki.PEM(chain.Leaf())}
	})
	return chain.Leaf()
}

// renew does what `certlet renew` does.
func (w *world) renew(name string) {
	if crt := w.certificate(name); !certstatus.IssuanceAsked(crt) {
		w.EditStatus(crt, func() { certstatus.AskForIssuance(crt, "ManuallyTriggered", "", w.Now()) })
	}
}

func (w *world) editCertificate(name string, edit func(*cmapi.Certificate)) {
	crt := w.certificate(name)
	w.Edit(crt, func() { edit(crt) })
}

func (w *world) editSecret(name string, edit func(*corev1.Secret)) {
	secret := w.secret(name)
	w.Edit(secret, func() { edit(secret) })
}

func (w *world) certificate(name string) *cmapi.Certificate {
	crt := &cmapi.Certificate{ObjectMeta: named(name)}
	w.Read(crt)
	return crt
}

// secret has only a name if there is none.
func (w *world) secret(name string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: named(name)}
	w.Read(secret)
	return secret
}

func (w *world) target(name string) *admissionv1.ValidatingWebhookConfiguration {
	target := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}}
	w.Read(target)
	return target
}

func (w *world) condition(name string, kind cmapi.CertificateConditionType) cmapi.CertificateCondition {
	return certstatus.Condition(w.certificate(name), kind)
}

// busySince is when the Certificate began the issuance or the step of a rotation
// that it is in, or zero if it is in none.
func (w *world) busySince(name string) time.Time {
	for _, kind := range []cmapi.CertificateConditionType{cmapi.CertificateConditionIssuing, certletv1.ConditionRotating} {
		if c := w.condition(name, kind); c.Status == cmmeta.ConditionTrue {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

// issuances lists the reason of each `issued` line in the log.
func (w *world) issuances() []string {
	var reasons []string
	for _, line := range w.Log {
		if line.Message == "issued" {
			reasons = append(reasons, line.Values["reason"])
		}
	}
	return reasons
}

// bundle is what the target trusts.
func (w *world) bundle(name string) pki.Certificates {
	return w.parse(w.target(name).Webhooks[0].ClientConfig.CABundle)
}

// caCrt lists the roots in the Secret's ca.crt.
func (w *world) caCrt(name string) pki.Certificates {
	return w.parse(w.secret(name).Data[cmmeta.TLSCAKey])
}

func (w *world) parse(text []byte) pki.Certificates {
	if len(text) == 0 {
		return nil
	}
	certs, err := pki.ParseCertificates(text)
	w.must(err)
	return certs
}

// chain leads from the Secret's certificate to its root.
func (w *world) chain(name string) pki.Chain {
	chain, err := chainIn(w.secret(name))
	w.must(err)
	return chain
}

// chainIn fails unless the Secret's key belongs to its certificate.
func chainIn(secret *corev1.Secret) (pki.Chain, error) {
	content := tlssecret.Parse(tlssecret.FilesOf(secret))
	return content.Chain, content.Err
}

// verify is the API server's check of the chain that a server presents.
func (w *world) verify(chain pki.Chain, roots pki.Certificates, dnsName string) error {
	pool := func(certs pki.Certificates) *x509.CertPool {
		pool := x509.NewCertPool()
		for _, cert := range certs {
			pool.AddCert(cert)
		}
		return pool
	}
	_, err := chain.Leaf().Verify(x509.VerifyOptions{
		Roots: pool(roots), Intermediates: pool(chain.Presented()[1:]), CurrentTime: w.Now(), DNSName: dnsName,
	})
	return err
}

// leaf names the one Certificate of a scripted test.
const leaf = "leaf"

// issuedUnderCA has one Certificate, issued under a hand-kept CA an hour ago.
func issuedUnderCA(t sim.T, p path) *world {
	w := newWorld(t, p)
	w.swapCA(3650*day, newKey)
	w.addLeaf(leaf, w.addCAIssuer(handKept), leaf)
	w.Run(time.Hour)
	return w
}

// issuedSelfSigned has one self-signed Certificate, issued an hour ago.
func issuedSelfSigned(t sim.T) *world {
	w := newWorld(t, directPath)
	w.addLeaf(leaf, w.addSelfSignedIssuer(), leaf)
	w.Run(time.Hour)
	return w
}

// underRootCA has a root that is a Certificate, and one leaf under it, issued an hour ago.
func underRootCA(t sim.T) *world {
	w := newWorld(t, directPath)
	w.addLeaf(leaf, w.addCA(root, w.addSelfSignedIssuer(), 500*day), leaf)
	w.Run(time.Hour)
	return w
}

// underCertletIssuer has one leaf, issued by a CertletIssuer an hour ago.
func underCertletIssuer(t sim.T) *world {
	w := newWorld(t, directPath)
	w.addLeaf(leaf, w.addCertletIssuer(), leaf)
	w.Run(time.Hour)
	return w
}

func (w *world) addCertletIssuer() cmmeta.IssuerReference {
	w.Create(&certletv1.CertletIssuer{ObjectMeta: named(certletIssuer)})
	return cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.IssuerKind, Name: certletIssuer}
}

func (w *world) certletIssuer() *certletv1.CertletIssuer {
	issuer := &certletv1.CertletIssuer{ObjectMeta: named(certletIssuer)}
	w.Read(issuer)
	return issuer
}

func (w *world) annotate(obj client.Object, key, value string) {
	w.Edit(obj, func() { obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: value})) })
}

// askToDistrust sets the annotation of a Certificate or issuer.
func (w *world) askToDistrust(obj client.Object, root *x509.Certificate) {
	w.annotate(obj, certletv1.DistrustAnnotation, pki.Fingerprint(root))
}

// warning is the message of the last Warning with that reason, or empty.
func (w *world) warning(reason string) string {
	for _, event := range slices.Backward(w.Events) {
		if event.Type == corev1.EventTypeWarning && event.Reason == reason {
			return event.Message
		}
	}
	return ""
}
