package validate

import (
	"crypto/rsa"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	"github.com/certlet/certlet/internal/pki"
)

const (
	// maxRequestBytes is the longest CSR, in PEM, that the pki package reads.
	maxRequestBytes = 36500
	// maxRequestRSABits bounds the work of checking a CSR's signature.
	maxRequestRSABits = 16384
	maxUsages         = 100
)

// Request says what is wrong with a CertificateRequest's spec, or returns nil.
func Request(spec *cmapi.CertificateRequestSpec) error {
	var r report
	r.issuerRef(spec.IssuerRef)
	if d := spec.Duration; d != nil && d.Duration <= 0 {
		r.add("spec.duration", d.Duration.String(), "more than 0s")
	}
	r.usages(spec.Usages)
	if len(r.problems) == 0 {
		r.csr(spec)
	}
	return r.err()
}

func (r *report) usages(usages []cmapi.KeyUsage) {
	const field = "spec.usages"
	if !r.atMost(field, len(usages), maxUsages, "usages") {
		return
	}
	for i, usage := range usages {
		_, basic := apiutil.KeyUsageType(usage)
		_, extended := apiutil.ExtKeyUsageType(usage)
		if !basic && !extended {
			r.add(index(field, i), quote(usage), `a key usage, such as "digital signature" or "server auth"`)
		}
	}
}

func (r *report) csr(spec *cmapi.CertificateRequestSpec) {
	const field, want = "spec.request", "a certificate signing request in PEM"
	if len(spec.Request) == 0 {
		r.add(field, nothing, want)
		return
	}
	if !r.atMost(field, len(spec.Request), maxRequestBytes, "bytes") {
		return
	}
	// The value is never repeated: what is not a CSR may be a private key.
	csr, err := pki.ParseCSR(spec.Request)
	if err != nil {
		r.add(field, "something else"+cause(err), want)
		return
	}
	if !r.atMost(field, len(csr.DNSNames)+len(csr.IPAddresses)+len(csr.URIs)+len(csr.EmailAddresses), maxNames, "alternative names") {
		return
	}
	if key, ok := csr.PublicKey.(*rsa.PublicKey); ok && !r.atMost(field, key.N.BitLen(), maxRequestRSABits, "bits in the RSA key") {
		return
	}
	if err := pki.CheckFIPSSignature(csr.SignatureAlgorithm, csr.PublicKey); err != nil {
		r.add(field, "a signature that cannot be checked"+cause(err), "an approved key and hash")
		return
	}
	if err := csr.CheckSignature(); err != nil {
		r.add(field, "a bad signature"+cause(err), "a request signed with its own key")
		return
	}
	usage, extended, err := cmpki.KeyUsagesForCertificateOrCertificateRequest(spec.Usages, spec.IsCA)
	if err == nil {
		_, err = cmpki.CertificateTemplateFromCSR(csr,
			cmpki.CertificateTemplateValidateAndOverrideBasicConstraints(spec.IsCA, nil),
			cmpki.CertificateTemplateValidateAndOverrideKeyUsages(usage, extended))
	}
	if err != nil {
		r.add(field, "extensions that do not fit"+cause(err), "ones that agree with spec.usages and spec.isCA")
	}
}
