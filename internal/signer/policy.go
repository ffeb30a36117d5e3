package signer

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
)

var (
	oidSubjectAltName = asn1.ObjectIdentifier{2, 5, 29, 17}

	dnsName = regexp.MustCompile(`^(\*|[a-z0-9_-]{1,63})(\.[a-z0-9_-]{1,63})*$`)
)

const maxDNSName = 253

// policy is an issuer's allow list, for requests from one namespace.
type policy struct {
	allow     certletv1.Allow
	namespace string
}

// policyFor returns nil for an issuer that signs anything.
func policyFor(issuer authority.Issuer, namespace, clusterDomain string) *policy {
	switch allow := issuer.GetSpec().Allow; {
	case allow != nil:
		return &policy{*allow, namespace}
	case issuer.GetNamespace() == "":
		return &policy{certletv1.Allow{DNSNames: []string{"*.{namespace}.svc", "*.{namespace}.svc." + clusterDomain}}, namespace}
	default:
		return nil
	}
}

// apply checks a template, and returns one built from the checked values alone. The
// given template may hold a CSR's raw subject and SANs, which can carry more than its
// parsed fields show.
func (p *policy) apply(asked *x509.Certificate) (*x509.Certificate, error) {
	subject, err := p.checkedSubject(asked)
	if err := cmp.Or(p.checkCAPrivileges(asked), checkSANTypes(asked.ExtraExtensions), p.checkSANs(asked), err); err != nil {
		return nil, err
	}
	clean := *asked
	clean.Subject, clean.RawSubject = pkix.Name{}, nil
	clean.Subject.FillFromRDNSequence(&subject)
	if clean.Subject.CommonName == "" && len(asked.DNSNames)+len(asked.IPAddresses)+len(asked.URIs)+len(asked.EmailAddresses) == 0 {
		return nil, errors.New("the request has no name")
	}
	// A pkix.Name would sort the attributes, and a literalSubject is chosen for its order.
	if clean.RawSubject, err = asn1.Marshal(subject); err != nil {
		return nil, err
	}
	clean.Extensions, clean.ExtraExtensions, clean.UnknownExtKeyUsage = nil, nil, nil
	return &clean, nil
}

func (p *policy) checkCAPrivileges(asked *x509.Certificate) error {
	switch {
	case asked.IsCA && !p.allow.IsCA:
		return errors.New("a CA certificate is not allowed: allow.isCA is false")
	case asked.IsCA:
		return nil
	case asked.KeyUsage&x509.KeyUsageCertSign != 0:
		return errors.New(`the usage "cert sign" is allowed only with isCA`)
	case slices.Contains(asked.ExtKeyUsage, x509.ExtKeyUsageOCSPSigning):
		// The holder of such a certificate could sign OCSP responses about every other
		// tenant's certificate.
		return errors.New(`the usage "ocsp signing" is allowed only with isCA`)
	default:
		return nil
	}
}

func checkSANTypes(extensions []pkix.Extension) error {
	for _, extension := range extensions {
		if !extension.Id.Equal(oidSubjectAltName) {
			continue
		}
		names, err := cmpki.UnmarshalSANs(extension.Value)
		if err != nil {
			return fmt.Errorf("the subject alternative names cannot be read: %w", err)
		}
		if len(names.OtherNames) > 0 {
			return errors.New("an otherName is not allowed: only DNS names, IP addresses, URIs and email addresses can be listed")
		}
		names.DNSNames, names.IPAddresses, names.UniformResourceIdentifiers, names.RFC822Names = nil, nil, nil, nil
		if !names.Empty() {
			return errors.New("a subject alternative name is not a DNS name, IP address, URI or email address, so it cannot be allowed")
		}
	}
	return nil
}

func (p *policy) checkSANs(asked *x509.Certificate) error {
	for _, name := range asked.DNSNames {
		if !p.allowsDNS(name) {
			return p.refuse("DNS name", name, "dnsNames", p.allow.DNSNames)
		}
	}
	for _, ip := range asked.IPAddresses {
		if !p.allowsIP(ip) {
			return p.refuse("IP address", ip.String(), "ipRanges", p.allow.IPRanges)
		}
	}
	for _, uri := range asked.URIs {
		if !p.allowsURI(uri) {
			return p.refuse("URI", uri.String(), "uris", p.allow.URIs)
		}
	}
	for _, address := range asked.EmailAddresses {
		if !p.allowsEmail(address) {
			return p.refuse("email address", address, "emailAddresses", p.allow.EmailAddresses)
		}
	}
	return nil
}

func (p *policy) refuse(what, name, field string, patterns []string) error {
	if len(patterns) == 0 {
		return fmt.Errorf("the %s %q is not allowed: allow.%s is empty", what, name, field)
	}
	return fmt.Errorf("the %s %q is not allowed: for namespace %s, allow.%s is [%s]",
		what, name, p.namespace, field, p.expand(strings.Join(patterns, ", ")))
}

func (p *policy) expand(pattern string) string {
	return strings.ReplaceAll(pattern, "{namespace}", p.namespace)
}

func (p *policy) allowsDNS(name string) bool {
	name = strings.ToLower(name)
	return len(name) <= maxDNSName && dnsName.MatchString(name) && slices.ContainsFunc(p.allow.DNSNames, func(pattern string) bool {
		return glob(strings.ToLower(p.expand(pattern)), name)
	})
}

func (p *policy) allowsIP(ip net.IP) bool {
	address, ok := netip.AddrFromSlice(ip)
	return ok && slices.ContainsFunc(p.allow.IPRanges, func(cidr string) bool {
		prefix, err := netip.ParsePrefix(cidr)
		return err == nil && prefix.Contains(address.Unmap())
	})
}

func (p *policy) allowsEmail(address string) bool {
	return strings.Count(address, "@") == 1 && slices.ContainsFunc(p.allow.EmailAddresses, func(pattern string) bool {
		return glob(p.expand(pattern), address)
	})
}

func (p *policy) allowsURI(uri *url.URL) bool {
	// Patterns match a URI's text. User info, a query, a fragment or ".." could make that
	// text match while the URI names another host or path.
	if uri.Scheme == "" || uri.User != nil || uri.RawQuery != "" || uri.ForceQuery || uri.Fragment != "" || slices.Contains(strings.Split(uri.Path, "/"), "..") {
		return false
	}
	schemeHost, path := splitURI(uri.String())
	return slices.ContainsFunc(p.allow.URIs, func(pattern string) bool {
		schemeHostPattern, pathPattern := splitURI(p.expand(pattern))
		return glob(schemeHostPattern, schemeHost) && glob(pathPattern, path)
	})
}

// splitURI cuts a URI where its path begins.
func splitURI(uri string) (schemeHost, path string) {
	if scheme, rest, ok := strings.Cut(uri, "://"); ok {
		if i := strings.Index(rest, "/"); i >= 0 {
			return scheme + "://" + rest[:i], rest[i:]
		}
	}
	return uri, ""
}

// glob matches text against a pattern in which * is one or more characters.
// Between the dots of a valid DNS name, that is one or more labels.
func glob(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if !ok || len(parts) == 1 {
		return ok && text == ""
	}
	last := len(parts) - 1
	for _, part := range parts[1:last] {
		if text == "" {
			return false
		}
		if _, text, ok = strings.Cut(text[1:], part); !ok {
			return false
		}
	}
	return len(text) > len(parts[last]) && strings.HasSuffix(text, parts[last])
}
