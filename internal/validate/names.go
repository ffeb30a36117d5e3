package validate

import (
	"encoding/asn1"
	"net"
	"net/mail"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	"github.com/certlet/certlet/internal/pki"
)

const (
	// maxNames limits a certificate's alternative names, of all types together.
	maxNames = 1000
	// maxEncodedBytes limits the subject and extensions in DER. With the
	// largest key, the CSR then stays within maxRequestBytes.
	maxEncodedBytes = 24 << 10
	// maxLiteralSubjectBytes bounds the work of the LDAP parser.
	maxLiteralSubjectBytes = 4 << 10
	// maxCommonNameBytes is ub-common-name of RFC 5280.
	maxCommonNameBytes = 64

	wantASCIIName = "ASCII only: write an international name in punycode (xn--...)"
)

// names checks whom a certificate is for and, for a CA, whom it may sign for.
func (r *report) names(spec *cmapi.CertificateSpec) {
	commonName, field, readable := spec.CommonName, "spec.commonName", true
	if spec.LiteralSubject != "" {
		field = "spec.literalSubject"
		commonName, readable = r.literalSubject(spec)
	}
	r.atMost(field, len(commonName), maxCommonNameBytes, "bytes in the common name")
	r.nameConstraints(spec)

	count := len(spec.DNSNames) + len(spec.IPAddresses) + len(spec.URIs) + len(spec.EmailAddresses) + len(spec.OtherNames)
	if count == 0 && commonName == "" && readable {
		r.add("spec", "no name", "a common name or at least one of dnsNames, ipAddresses, uris, emailAddresses and otherNames")
	}
	if !r.atMost("spec", count, maxNames, "alternative names") {
		return
	}
	r.each("spec.dnsNames", spec.DNSNames, isASCII, wantASCIIName)
	r.each("spec.ipAddresses", spec.IPAddresses, isIP, "an IPv4 or IPv6 address, with no zone, port or prefix length")
	r.each("spec.uris", spec.URIs, isURI, "a URI in ASCII, such as spiffe://example.com/app")
	r.each("spec.emailAddresses", spec.EmailAddresses, isEmail, "a bare ASCII address, such as ops@example.com")
	for i, name := range spec.OtherNames {
		field := index("spec.otherNames", i)
		if oid, err := cmpki.ParseObjectIdentifier(name.OID); err != nil || !isOID(oid) {
			r.add(field+".oid", quote(name.OID), "an object identifier, such as 1.3.6.1.4.1.311.20.2.3")
		}
		if name.UTF8Value == "" || !utf8.ValidString(name.UTF8Value) {
			r.add(field+".utf8Value", quote(name.UTF8Value), "text in UTF-8")
		}
	}
}

// literalSubject returns the subject's common name, if the subject can be read.
func (r *report) literalSubject(spec *cmapi.CertificateSpec) (commonName string, readable bool) {
	const field = "spec.literalSubject"
	if spec.CommonName != "" {
		r.add("spec.commonName", quote(spec.CommonName), "none beside literalSubject: write it there as CN=")
	}
	if s := spec.Subject; s != nil && (s.SerialNumber != "" || len(slices.Concat(s.Organizations, s.OrganizationalUnits,
		s.Countries, s.Provinces, s.Localities, s.StreetAddresses, s.PostalCodes)) > 0) {
		r.add("spec.subject", "attributes", "none beside literalSubject: write them there")
	}
	if !r.atMost(field, len(spec.LiteralSubject), maxLiteralSubjectBytes, "bytes") {
		return "", false
	}
	subject, err := cmpki.UnmarshalSubjectStringToRDNSequence(spec.LiteralSubject)
	if err != nil {
		r.add(field, quote(spec.LiteralSubject)+cause(err), "a distinguished name, such as CN=app,O=Example")
		return "", false
	}
	for _, attribute := range slices.Concat(subject...) {
		value, _ := attribute.Value.(string)
		switch {
		case !isOID(attribute.Type):
			r.add(field, "an unknown attribute with the value "+quote(value), "CN, O, OU, C, ST, L, STREET, DC, UID, SERIALNUMBER or an object identifier")
		case attribute.Type.Equal(cmpki.OIDConstants.CommonName):
			commonName = value // of several, the last in DER counts, as in crypto/x509
		}
	}
	return commonName, true
}

func (r *report) nameConstraints(spec *cmapi.CertificateSpec) {
	const field = "spec.nameConstraints"
	constraints := spec.NameConstraints
	if constraints == nil {
		return
	}
	if !spec.IsCA {
		r.add(field, "constraints on a certificate that is no CA", "isCA: true")
	}
	if constraints.Permitted == nil && constraints.Excluded == nil {
		r.add(field, "no constraint", "permitted or excluded")
	}
	r.subtrees(field+".permitted", constraints.Permitted)
	r.subtrees(field+".excluded", constraints.Excluded)
}

func (r *report) subtrees(field string, item *cmapi.NameConstraintItem) {
	if item == nil || !r.atMost(field, len(item.DNSDomains)+len(item.IPRanges)+len(item.EmailAddresses)+len(item.URIDomains), maxNames, "constraints") {
		return
	}
	r.each(field+".dnsDomains", item.DNSDomains, isASCII, wantASCIIName)
	r.each(field+".ipRanges", item.IPRanges, isCIDR, "a range, such as 10.0.0.0/8")
	r.each(field+".emailAddresses", item.EmailAddresses, isASCII, wantASCIIName)
	r.each(field+".uriDomains", item.URIDomains, isASCII, wantASCIIName)
}

// encoding encodes an otherwise valid spec as issuance will, short of making a
// key, so that whatever the encoder objects to shows as a fault of the spec.
func (r *report) encoding(spec *cmapi.CertificateSpec) {
	csr, err := pki.CSRTemplate(spec)
	if err != nil {
		r.add("spec", "a value that X.509 cannot hold"+cause(err), "a subject and names that can be encoded")
		return
	}
	size := len(csr.RawSubject)
	for _, extension := range csr.ExtraExtensions {
		size += len(extension.Value)
	}
	r.atMost("spec", size, maxEncodedBytes, "bytes of subject, names and constraints")
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return c >= utf8.RuneSelf })
}

// isIP refuses an address with a zone: given one, cert-manager's pki package silently
// drops every address.
func isIP(s string) bool {
	return net.ParseIP(s) != nil
}

func isCIDR(s string) bool {
	_, _, err := net.ParseCIDR(s)
	return err == nil
}

// isURI accepts what crypto/x509 can read back: no empty label in the host.
func isURI(s string) bool {
	uri, err := url.Parse(s)
	return err == nil && isASCII(s) && (uri.Host == "" || !slices.Contains(strings.Split(uri.Host, "."), ""))
}

func isEmail(s string) bool {
	address, err := mail.ParseAddress(s)
	return err == nil && address.Address == s && isASCII(s)
}

// isOID accepts what survives DER. The encoder would drop a negative arc, and
// the decoder refuses one of more than 31 bits.
func isOID(oid asn1.ObjectIdentifier) bool {
	der, err := asn1.Marshal(oid)
	if err != nil {
		return false
	}
	var decoded asn1.ObjectIdentifier
	_, err = asn1.Unmarshal(der, &decoded)
	return err == nil && decoded.Equal(oid)
}
