package harness

import (
	"fmt"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
