package ingress

import (
	"fmt"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/companion"
)

func namesIssuer(annotations map[string]string) bool {
	_, issuer := annotations[cmapi.IngressIssuerNameAnnotationKey]
	_, clusterIssuer := annotations[cmapi.IngressClusterIssuerNameAnnotationKey]
	return issuer || clusterIssuer
}

// issuerRef overrides ref, the default, with what the annotations say.
func issuerRef(annotations map[string]string, ref cmmeta.IssuerReference) (cmmeta.IssuerReference, error) {
	if name, ok := annotations[cmapi.IngressClusterIssuerNameAnnotationKey]; ok {
		ref.Name, ref.Kind = name, cmapi.ClusterIssuerKind
		for _, other := range []string{cmapi.IngressIssuerNameAnnotationKey, cmapi.IssuerKindAnnotationKey, cmapi.IssuerGroupAnnotationKey} {
			if _, both := annotations[other]; both {
				return ref, fmt.Errorf("annotation %s excludes %s; for another kind of issuer use %s in its place",
					cmapi.IngressClusterIssuerNameAnnotationKey, other, cmapi.IngressIssuerNameAnnotationKey)
			}
		}
	}
	if name, ok := annotations[cmapi.IngressIssuerNameAnnotationKey]; ok {
		ref.Name, ref.Kind = name, cmapi.IssuerKind
	}
	if kind, ok := annotations[cmapi.IssuerKindAnnotationKey]; ok {
		ref.Kind = kind
	}
	if group, ok := annotations[cmapi.IssuerGroupAnnotationKey]; ok {
		ref.Group = group
	}
	if ref.Name == "" {
		return ref, fmt.Errorf("it names no issuer; set annotation %s or %s, or give certlet --default-issuer-name",
			cmapi.IngressIssuerNameAnnotationKey, cmapi.IngressClusterIssuerNameAnnotationKey)
	}
	return ref, nil
}

// template is what the annotations ask of each of a frontend's Certificates. Only their
// syntax is checked here: decide validates the values as part of each Certificate's
// spec.
func template(annotations map[string]string, defaultIssuer cmmeta.IssuerReference) (cmapi.CertificateSpec, error) {
	ref, err := issuerRef(annotations, defaultIssuer)
	if err != nil {
		return cmapi.CertificateSpec{}, err
	}
	spec := cmapi.CertificateSpec{IssuerRef: ref, Usages: cmapi.DefaultKeyUsages()}
	err = companion.In(annotations).Apply(&spec)
	return spec, err
}
