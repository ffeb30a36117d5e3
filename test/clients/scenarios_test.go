//go:build clients

package clients

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// A plan says how to take an issued leaf through a rotation.
type plan struct {
	// renewChain, if set, first changes the leaf's chain under the same root.
	renewChain func()
	// rotate starts Trust and Switch, and distrust starts Retire.
	rotate   func()
	distrust func(old *x509.Certificate)
	// selfSigned says that the Secret's roots are only ever its own certificate.
	selfSigned bool
	// published says that the ConfigMap is a published one, with a truststore.
	published bool
}

// Each scenario issues the leaf. Between them they have both kinds of key, a leaf with and
// without a subject, and each profile of PKCS#12.
var scenarios = map[string]func(stage) plan{
	"self-signed":               selfSignedLeaf,
	"ca":                        underRoot,
	"ca swapped by hand":        underSwappedRoot,
	"ca with the leaf's name":   underRootOfSameName,
	"intermediate":              underIntermediate,
	"intermediate with own key": underIntermediateThatKeepsItsKey,
	"CertletIssuer":             underCertletIssuer,
	"CertletClusterIssuer":      underDefaultIssuer,
	"published":                 underPublishingIssuer,
}

func selfSignedLeaf(s stage) plan {
	// Java cannot read a certificate whose issuer has no name.
	s.issueLeaf(s.selfSignedIssuer(), commonName(leaf), rsaKey)
	return plan{rotate: func() { s.cli("renew", leaf) }, distrust: s.distrustOn(s.certificate(leaf)), selfSigned: true}
}

func underRoot(s stage) plan {
	s.issueLeaf(s.caIssuer(root, s.selfSignedIssuer(), rsaKey), profile(cmapi.LegacyDESPKCS12Profile), rsaKey)
	return s.renewingRoot()
}

// The roots' names differ, so Java as a client must find its issuer among those that the server asks for.
func underSwappedRoot(s stage) plan {
	s.CreateCAIssuer(s.t, s.namespace, harness.NewCA(s.t, "first", year))
	s.issueLeaf(cmmeta.IssuerReference{Name: harness.IssuerName}, commonName(leaf))
	return plan{rotate: func() { s.ReplaceCA(s.t, s.namespace, harness.NewCA(s.t, "second", year)) }, distrust: s.distrustOn(s.certificate(leaf))}
}

// Only its key identifiers tell such a leaf from a self-signed one.
func underRootOfSameName(s stage) plan {
	s.issueLeaf(s.caIssuer(root, s.selfSignedIssuer()), commonName(root))
	return s.renewingRoot()
}

func underIntermediate(s stage) plan {
	s.issueLeaf(s.caIssuer(intermediate, s.caIssuer(root, s.selfSignedIssuer())), profile(cmapi.Modern2023PKCS12Profile))
	p := s.renewingRoot()
	p.renewChain = func() { s.renewIntermediate(intermediate) }
	return p
}

// The leaf is not reissued, so it goes on naming the key identifier that the intermediate first had.
func underIntermediateThatKeepsItsKey(s stage) plan {
	parent := s.caIssuer(root, s.selfSignedIssuer())
	planted := s.plantIntermediate()
	s.issueLeaf(s.caIssuer(intermediate, parent, func(spec *cmapi.CertificateSpec) {
		spec.PrivateKey.RotationPolicy = cmapi.RotationPolicyNever
	}))
	if !holds(s.settled().secret.Data[corev1.TLSCertKey], planted) {
		s.t.Fatal("the leaf is not under the intermediate with the SHA-1 key identifier")
	}
	p := s.renewingRoot()
	p.renewChain = func() { s.renewIntermediate(intermediate) }
	return p
}

func underCertletIssuer(s stage) plan {
	s.Apply(s.t, s.namespace, "{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: mint}, spec: {}}")
	issuer := cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.IssuerKind, Name: "mint"}
	s.issueLeaf(issuer, commonName(leaf), profile(cmapi.Modern2023PKCS12Profile))
	return s.rotating(issuer.Kind, harness.Get[certletv1.CertletIssuer](s.t, s.Cluster, s.namespace, issuer.Name))
}

// Here the ConfigMap follows the issuer, and not the leaf.
func underDefaultIssuer(s stage) plan {
	issuer := cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind, Name: "default"}
	s.issueLeaf(issuer)
	harness.Update(s.t, s.Cluster, s.namespace, bundle, func(configMap *corev1.ConfigMap) {
		configMap.Annotations[certletv1.InjectAnnotation] = "true"
	})
	return s.rotating(issuer.Kind, harness.Get[certletv1.CertletClusterIssuer](s.t, s.Cluster, "", issuer.Name))
}

// Here the issuer makes the ConfigMap.
func underPublishingIssuer(s stage) plan {
	issuer := s.CreatePublisher(s.t, s.namespace, certletv1.Publish{ConfigMap: bundle, NamespaceSelector: harness.SelectorOf(s.namespace), PKCS12: true})
	s.AwaitPublished(s.t, issuer.Name, s.namespace)
	s.issueCertificate(cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind, Name: issuer.Name})
	p := s.rotating(certletv1.ClusterIssuerKind, issuer)
	p.published = true
	return p
}

// These name a CA's Certificate, Secret, Issuer and subject.
const (
	root         = "root"
	intermediate = "intermediate"
)

const year = 365 * 24 * time.Hour

func (s stage) renewingRoot() plan {
	return plan{rotate: func() { s.cli("renew", root) }, distrust: s.distrustOn(s.certificate(root))}
}

func (s stage) rotating(kind string, issuer client.Object) plan {
	return plan{rotate: func() { s.cli("rotate", kind+"/"+issuer.GetName()) }, distrust: s.distrustOn(issuer)}
}

func (s stage) selfSignedIssuer() cmmeta.IssuerReference {
	s.Apply(s.t, s.namespace, "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}")
	return cmmeta.IssuerReference{Name: "self"}
}

// caIssuer has parent issue a CA, and returns the Issuer that signs with it.
func (s stage) caIssuer(name string, parent cmmeta.IssuerReference, edits ...func(*cmapi.CertificateSpec)) cmmeta.IssuerReference {
	s.t.Helper()
	certificate := harness.NewCertificate(s.namespace, name)
	spec := &certificate.Spec
	spec.IsCA, spec.CommonName, spec.DNSNames, spec.IssuerRef = true, name, nil, parent
	spec.Duration = &metav1.Duration{Duration: year}
	for _, edit := range edits {
		edit(spec)
	}
	s.Create(s.t, certificate)
	s.WaitReady(s.t, s.namespace, name)
	s.Apply(s.t, s.namespace, fmt.Sprintf("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: %[1]s}, spec: {ca: {secretName: %[1]s}}}", name))
	return cmmeta.IssuerReference{Name: name}
}

// plantIntermediate writes the intermediate's Secret as a cert-manager that was built with
// Go 1.24 left it. Later versions of Go derive a key identifier with SHA-256, and not SHA-1.
func (s stage) plantIntermediate() *x509.Certificate {
	s.t.Helper()
	files := s.WaitReady(s.t, s.namespace, root).Data
	parent, err := tls.X509KeyPair(files[corev1.TLSCertKey], files[corev1.TLSPrivateKeyKey])
	harness.Must(s.t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(s.t, err)
	point, err := key.PublicKey.Bytes()
	harness.Must(s.t, err)
	keyID := sha1.Sum(point)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:               pkix.Name{CommonName: intermediate},
		SubjectKeyId:          keyID[:],
		NotBefore:             parent.Leaf.NotBefore,
		NotAfter:              parent.Leaf.NotAfter,
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
	}, parent.Leaf, key.Public(), parent.PrivateKey)
	harness.Must(s.t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	harness.Must(s.t, err)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: intermediate, Annotations: map[string]string{
			cmapi.CertificateNameKey: intermediate, cmapi.IssuerNameAnnotationKey: root, cmapi.IssuerKindAnnotationKey: cmapi.IssuerKind,
		}},
		Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{
			corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
			corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
			cmmeta.TLSCAKey:         files[cmmeta.TLSCAKey],
		},
	}
	s.Create(s.t, secret)
	return harness.Leaf(s.t, secret)
}

func commonName(name string) func(*cmapi.CertificateSpec) {
	return func(spec *cmapi.CertificateSpec) { spec.CommonName = name }
}

func profile(name cmapi.PKCS12Profile) func(*cmapi.CertificateSpec) {
	return func(spec *cmapi.CertificateSpec) { spec.Keystores.PKCS12.Profile = name }
}

func rsaKey(spec *cmapi.CertificateSpec) { spec.PrivateKey.Algorithm = cmapi.RSAKeyAlgorithm }
