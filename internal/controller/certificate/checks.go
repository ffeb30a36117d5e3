package certificate

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
)

// Reasons that more than one place gives or looks for.
const (
	reasonIncorrectIssuer      = "IncorrectIssuer"
	reasonIncorrectCertificate = "IncorrectCertificate"
	reasonSecretMismatch       = "SecretMismatch"
	reasonInvalidCertificate   = "InvalidCertificate"
	reasonExpired              = "Expired"
	reasonCAChanged            = "CAChanged"
	reasonDistrusted           = signer.ReasonDistrusted
	reasonInvalidSpec          = "InvalidSpec"
	reasonFailed               = "Failed"
)

// sameIssuer compares the issuer in a Secret's annotations with the spec's. A Secret
// without those annotations matches any issuer of the default kind and group.
func sameIssuer(stored, wanted cmmeta.IssuerReference) bool {
	stored.Name = cmp.Or(stored.Name, wanted.Name)
	return issuerref.Same(stored, wanted)
}

// differingNames lists the spec's fields whose names the leaf does not have exactly. The
// common name may count as a DNS name, since some issuers copy or move it between the
// subject and the SANs.
func differingNames(leaf *x509.Certificate, spec cmapi.CertificateSpec) []string {
	if subject, err := cmpki.UnmarshalSubjectStringToRDNSequence(spec.LiteralSubject); spec.LiteralSubject != "" && err == nil {
		var name pkix.Name
		name.FillFromRDNSequence(&subject)
		spec.CommonName = name.CommonName
	}
	return cmpki.FuzzyX509AltNamesMatchSpec(withoutRepeatedCommonName(leaf, spec), withNormalizedURIs(spec)) //nolint:staticcheck,nolintlint // cert-manager judges a handed-back Secret by this very test
}

// withoutRepeatedCommonName returns a copy of leaf without the alternative names that only repeat the
// spec's common name. CAs add one of whichever type it looks like.
func withoutRepeatedCommonName(leaf *x509.Certificate, spec cmapi.CertificateSpec) *x509.Certificate {
	if spec.CommonName == "" || leaf.Subject.CommonName != spec.CommonName {
		return leaf
	}
	added := func(name string, asked []string) bool {
		return strings.EqualFold(name, spec.CommonName) && !slices.Contains(asked, name)
	}
	c := *leaf
	c.DNSNames = slices.DeleteFunc(slices.Clone(c.DNSNames), func(name string) bool { return added(name, spec.DNSNames) })
	c.EmailAddresses = slices.DeleteFunc(slices.Clone(c.EmailAddresses), func(address string) bool { return added(address, spec.EmailAddresses) })
	c.URIs = slices.DeleteFunc(slices.Clone(c.URIs), func(uri *url.URL) bool { return added(uri.String(), withNormalizedURIs(spec).URIs) })
	c.IPAddresses = slices.DeleteFunc(slices.Clone(c.IPAddresses), func(ip net.IP) bool {
		same := func(text string) bool { return ip.Equal(net.ParseIP(text)) }
		return same(spec.CommonName) && !slices.ContainsFunc(spec.IPAddresses, same)
	})
	return &c
}

// withNormalizedURIs returns the spec with its URIs normalised by net/url, as they are when
// parsed from a certificate or CSR. Otherwise a URI such as HTTP://a would never match.
func withNormalizedURIs(spec cmapi.CertificateSpec) cmapi.CertificateSpec {
	spec.URIs = slices.Clone(spec.URIs)
	for i, text := range spec.URIs {
		if uri, err := url.Parse(text); err == nil {
			spec.URIs[i] = uri.String()
		}
	}
	return spec
}

// validateIssued is the test that a new certificate must pass before it is stored.
// What passes matches the spec, so storing it cannot lead to another issuance.
func validateIssued(c tlssecret.Content, crt *cmapi.Certificate, now time.Time) *problem.Problem {
	if c.Err != nil {
		return problem.New(reasonInvalidCertificate, "The issuer's answer cannot be used. %s", unreadable(c).Message)
	}
	if fields := append(cmpki.PrivateKeyMatchesSpec(c.Key, crt.Spec), differingNames(c.Chain.Leaf(), crt.Spec)...); len(fields) > 0 {
		return problem.New(reasonInvalidCertificate, "The issuer's answer does not match %s; check the issuer", strings.Join(fields, ", "))
	}
	if err := c.Chain.CheckDates(now); err != nil {
		return problem.New(reasonInvalidCertificate, "The issuer's answer cannot be used: %v; check the issuer and its clock", err)
	}
	if err := verify(c, usagesOf(crt)); err != nil {
		return problem.New(reasonInvalidCertificate, "Clients would refuse the issuer's answer: %v. Change the Certificate, or check the issuer", err)
	}
	return nil
}

// issuing reports whether the status asks for an issuance that has yet to be
// stored. After a crash between the Secret's write and the status's, the condition is
// still there, but the Secret's higher revision shows that it has been met.
func issuing(crt *cmapi.Certificate, c tlssecret.Content) bool {
	return certstatus.IssuanceAsked(crt) && revisionOf(c, crt) == statusRevision(crt)
}
