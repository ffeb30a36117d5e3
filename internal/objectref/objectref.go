// Package objectref names a Kubernetes object by its kind, namespace and name.
package objectref

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// SecretKind is the kind of a Secret, for which the API's package has no constant.
const SecretKind = "Secret"

// Ref names an object, which need not exist. Its JSON form is part of the output of
// `certlet status` and `certlet doctor`.
type Ref struct {
	Kind string `json:"kind"`
	// Namespace is empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// DefaultIssuer is the issuer that certlet creates on first use.
var DefaultIssuer = Ref{Kind: certletv1.ClusterIssuerKind, Name: certletv1.DefaultIssuerName}

// New returns the Ref with these fields.
func New(kind, namespace, name string) Ref { return Ref{kind, namespace, name} }

// To names an object that is at hand. A typed object does not carry its kind.
func To(kind string, object metav1.Object) Ref {
	return Ref{kind, object.GetNamespace(), object.GetName()}
}

// ObjectKey is what a client needs to get the object.
func (r Ref) ObjectKey() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// String gives KIND/NAME or KIND/NAMESPACE/NAME.
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + "/" + r.Name
	}
	return r.Kind + "/" + r.Namespace + "/" + r.Name
}

// Compare orders by kind, namespace and name.
func Compare(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
