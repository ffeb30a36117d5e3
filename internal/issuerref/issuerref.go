// Package issuerref interprets the issuerRef of a Certificate or CertificateRequest.
package issuerref

import (
	"cmp"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// Default refers to the certlet issuer that is created on first use.
var Default = cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind, Name: certletv1.DefaultIssuerName}

// ToCertlet refers to a certlet issuer. A key with no namespace is a cluster issuer's.
func ToCertlet(issuer types.NamespacedName) cmmeta.IssuerReference {
	ref := cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.IssuerKind, Name: issuer.Name}
	if issuer.Namespace == "" {
		ref.Kind = certletv1.ClusterIssuerKind
	}
	return ref
}

var groups = map[string]string{
	certletv1.IssuerKind:        certletv1.Group,
	certletv1.ClusterIssuerKind: certletv1.Group,
	cmapi.IssuerKind:            cmapi.SchemeGroupVersion.Group,
	cmapi.ClusterIssuerKind:     cmapi.SchemeGroupVersion.Group,
}

// Parse reads the KIND/NAME of an annotation, where KIND is one of certlet's or cert-manager's.
func Parse(value string) (ref cmmeta.IssuerReference, ok bool) {
	kind, name, _ := strings.Cut(value, "/")
	if groups[kind] == "" || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return cmmeta.IssuerReference{}, false
	}
	return cmmeta.IssuerReference{Group: groups[kind], Kind: kind, Name: name}, true
}

// IsCertlet reports whether ref is to a CertletIssuer or CertletClusterIssuer.
func IsCertlet(ref cmmeta.IssuerReference) bool { return ref.Group == certletv1.Group }

// IsCertManager reports whether ref is to cert-manager's Issuer or ClusterIssuer.
func IsCertManager(ref cmmeta.IssuerReference) bool {
	return ref.Group == "" || ref.Group == cmapi.SchemeGroupVersion.Group
}

// GroupKind fills in the group and kind that ref leaves out.
func GroupKind(ref cmmeta.IssuerReference) schema.GroupKind {
	if IsCertlet(ref) {
		return schema.GroupKind{Group: ref.Group, Kind: cmp.Or(ref.Kind, certletv1.IssuerKind)}
	}
	return schema.GroupKind{Group: cmp.Or(ref.Group, cmapi.SchemeGroupVersion.Group), Kind: cmp.Or(ref.Kind, cmapi.IssuerKind)}
}

// Same reports whether two references in one namespace are to one issuer.
func Same(a, b cmmeta.IssuerReference) bool { return a.Name == b.Name && GroupKind(a) == GroupKind(b) }

// String writes ref as KIND.GROUP/NAME, for a message or a log line.
func String(ref cmmeta.IssuerReference) string {
	if ref.Name == "" {
		return "an unknown issuer"
	}
	return GroupKind(ref).String() + "/" + ref.Name
}
