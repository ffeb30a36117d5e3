package validate

import (
	"cmp"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/issuerref"
)

// maxIssuerURLBytes limits the URLs that an issuer writes into each certificate.
const maxIssuerURLBytes = 4 << 10

// Issuer says what is wrong with the spec of an Issuer or ClusterIssuer, or
// returns nil. It does not look inside acme, vault and venafi, which certlet
// does not serve.
func Issuer(spec *cmapi.IssuerSpec) error {
	var r report
	var types []string
	if ca := spec.CA; ca != nil {
		types = append(types, "ca")
		if ca.SecretName == "" {
			r.add("spec.ca.secretName", nothing, "the name of the Secret that holds the CA")
		}
		r.urls("spec.ca.ocspServers", ca.OCSPServers)
		r.urls("spec.ca.issuingCertificateURLs", ca.IssuingCertificateURLs)
		r.urlSize("spec.ca.crlDistributionPoints", ca.CRLDistributionPoints)
	}
	if selfSigned := spec.SelfSigned; selfSigned != nil {
		types = append(types, "selfSigned")
		r.urlSize("spec.selfSigned.crlDistributionPoints", selfSigned.CRLDistributionPoints)
	}
	if spec.ACME != nil {
		types = append(types, "acme")
	}
	if spec.Vault != nil {
		types = append(types, "vault")
	}
	if spec.Venafi != nil {
		types = append(types, "venafi")
	}
	if len(types) != 1 {
		r.add("spec", cmp.Or(strings.Join(types, " and "), "no issuer type"), "exactly one, such as selfSigned or ca")
	}
	return r.err()
}

func (r *report) urls(field string, urls []string) {
	if r.urlSize(field, urls) {
		r.each(field, urls, func(url string) bool { return url != "" }, "a URL")
	}
}

func (r *report) urlSize(field string, urls []string) bool {
	// The separators count, or a list of empty strings would have no limit.
	return r.atMost(field, len(strings.Join(urls, " ")), maxIssuerURLBytes, "bytes")
}

func (r *report) issuerRef(ref cmmeta.IssuerReference) {
	if ref.Name == "" {
		r.add("spec.issuerRef.name", nothing, "an issuer's name")
	}
	if issuerref.IsCertManager(ref) && ref.Kind != "" && ref.Kind != cmapi.IssuerKind && ref.Kind != cmapi.ClusterIssuerKind {
		r.add("spec.issuerRef.kind", quote(ref.Kind), "Issuer or ClusterIssuer, or else that kind's API group in spec.issuerRef.group")
	}
}

// UnservedType names the type of an issuer that needs cert-manager, and is empty for
// one that certlet serves.
func UnservedType(spec *cmapi.IssuerSpec) string {
	switch {
	case spec.ACME != nil:
		return "ACME"
	case spec.Vault != nil:
		return "Vault"
	case spec.Venafi != nil:
		return "Venafi"
	default:
		return ""
	}
}
