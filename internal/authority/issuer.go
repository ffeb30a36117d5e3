package authority

import (
	"fmt"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
)

// Issuer is a CertletIssuer or a CertletClusterIssuer.
type Issuer interface {
	client.Object
	GetSpec() *certletv1.IssuerSpec
	GetStatus() *certletv1.IssuerStatus
}

// NewIssuer returns an empty issuer. A key with no namespace is a cluster issuer's.
func NewIssuer(key client.ObjectKey) Issuer {
	meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	if key.Namespace == "" {
		return &certletv1.CertletClusterIssuer{ObjectMeta: meta}
	}
	return &certletv1.CertletIssuer{ObjectMeta: meta}
}

// NewDefault returns the default issuer, as it is created on first use.
func NewDefault() Issuer {
	issuer := NewIssuer(client.ObjectKey{Name: issuerref.Default.Name})
	issuer.SetLabels(map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy})
	return issuer
}

// IsNamedBy reports whether ref, in a namespace that issuer serves, refers to it.
func IsNamedBy(issuer Issuer, ref cmmeta.IssuerReference) bool {
	return issuerref.IsCertlet(ref) && ref.Name == issuer.GetName() && (ref.Kind == certletv1.ClusterIssuerKind) == (issuer.GetNamespace() == "")
}

// Describe gives the issuer's kind and quoted name, for messages.
func Describe(issuer Issuer) string {
	if issuer.GetNamespace() == "" {
		return fmt.Sprintf("%s %q", certletv1.ClusterIssuerKind, issuer.GetName())
	}
	return fmt.Sprintf("%s %q", certletv1.IssuerKind, issuer.GetName())
}
