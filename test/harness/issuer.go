package harness

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// IssuerName names the Issuer of [NewCertificate], and that of
// [Cluster.CreateCAIssuer] with its Secret.
const IssuerName = "issuer"

// CreateCAIssuer creates an Issuer that signs with ca, and waits until it is Ready.
func (c *Cluster) CreateCAIssuer(t T, namespace string, ca *KeyPair) {
	t.Helper()
	name := metav1.ObjectMeta{Namespace: namespace, Name: IssuerName}
	issuer := &cmapi.Issuer{ObjectMeta: name}
	issuer.Spec.CA = &cmapi.CAIssuer{SecretName: IssuerName}
	c.Create(t, &corev1.Secret{ObjectMeta: name, Data: ca.Data()}, issuer)
	Await(t, c, namespace, IssuerName, func(issuer *cmapi.Issuer) error {
		if conditions := issuer.Status.Conditions; len(conditions) == 0 || conditions[0].Status != cmmeta.ConditionTrue {
			return fmt.Errorf("its conditions are %+v", conditions)
		}
		return nil
	})
}

// ReplaceCA gives the Issuer of [Cluster.CreateCAIssuer] another CA.
func (c *Cluster) ReplaceCA(t T, namespace string, ca *KeyPair) {
	t.Helper()
	Update(t, c, namespace, IssuerName, func(secret *corev1.Secret) { secret.Data = ca.Data() })
}

// DecideRequest waits for a CertificateRequest, and approves or denies it as an administrator.
func (c *Cluster) DecideRequest(t T, namespace, name string, decision cmapi.CertificateRequestConditionType) {
	t.Helper()
	Await[cmapi.CertificateRequest](t, c, namespace, name, nil)
	UpdateStatus(t, c, namespace, name, func(request *cmapi.CertificateRequest) {
		apiutil.SetCertificateRequestCondition(request, decision, cmmeta.ConditionTrue, "SecurityTeam", "decided by hand")
	})
}

// NewCertificate returns, without creating it, an ECDSA Certificate whose
// Service and Secret have its name.
func NewCertificate(namespace, name string) *cmapi.Certificate {
	return &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: cmapi.CertificateSpec{
			SecretName: name,
			DNSNames:   []string{name + "." + namespace + ".svc"},
			PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm},
			IssuerRef:  cmmeta.IssuerReference{Name: IssuerName},
		},
	}
}

// NewRequest returns, without creating them, a request for NAME.NAMESPACE.svc as a client other
// than certlet makes it, and the Secret with its key, which a selfSigned issuer needs.
func NewRequest(t T, namespace, name string, issuer cmmeta.IssuerReference) (*cmapi.CertificateRequest, *corev1.Secret) {
	t.Helper()
	pair := NewCA(t, "key", time.Hour)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{name + "." + namespace + ".svc"}}, pair.key)
	Must(t, err)
	request := &cmapi.CertificateRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{cmapi.CertificateRequestPrivateKeyAnnotationKey: name}},
		Spec:       cmapi.CertificateRequestSpec{Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr}), IssuerRef: issuer},
	}
	return request, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string][]byte{"tls.key": pair.KeyPEM}}
}

// RestoreCA gives a CertletIssuer that is yet to be created a CA Secret with this root.
func (c *Cluster) RestoreCA(t T, namespace, issuer string, root *KeyPair) {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(root.key)
	Must(t, err)
	state, err := json.Marshal(map[string]any{"version": 1, "signing": map[string]any{"root": root.Certificate.Raw, "key": key, "since": root.Certificate.NotBefore}})
	Must(t, err)
	c.Create(t, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "certlet-ca-" + issuer},
		Type:       certletv1.AuthoritySecretType, Data: map[string][]byte{"authority.json": state},
	})
}
