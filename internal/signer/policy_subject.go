package signer

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net"
	"net/url"
	"slices"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
)

var oidCommonName = asn1.ObjectIdentifier{2, 5, 4, 3}

// checkedSubject returns the subject that is asked for, if the policy allows each attribute in it.
// One relative name can hold several. Kubernetes and others read a group out of any O, wherever it stands.
func (p *policy) checkedSubject(asked *x509.Certificate) (pkix.RDNSequence, error) {
	subject := asked.Subject.ToRDNSequence()
	if len(asked.RawSubject) > 0 { // from a CSR
		var err error
		if subject, err = cmpki.UnmarshalRawDerBytesToRDNSequence(asked.RawSubject); err != nil {
			return nil, fmt.Errorf("the subject cannot be read: %w", err)
		}
	}
	var commonNames []string
	for _, attribute := range slices.Concat(subject...) {
		if value, isText := attribute.Value.(string); !isText {
			return nil, fmt.Errorf("the subject %q is not allowed: a value in it is not text", subject)
		} else if attribute.Type.Equal(oidCommonName) {
			commonNames = append(commonNames, value)
		} else if err := p.checkAttribute(attribute.Type, value); err != nil {
			return nil, err
		}
	}
	switch {
	case len(commonNames) > 1:
		return nil, fmt.Errorf("the subject %q is not allowed: it may hold only one common name", subject)
	case len(commonNames) == 1 && !p.allowsCommonName(commonNames[0]):
		return nil, p.refuse("common name", commonNames[0], "dnsNames", p.allow.DNSNames)
	}
	return slices.DeleteFunc(subject, func(name pkix.RelativeDistinguishedNameSET) bool { return len(name) == 0 }), nil
}

func (p *policy) allowsCommonName(name string) bool {
	uri, err := url.Parse(name)
	return p.allowsDNS(name) || p.allowsIP(net.ParseIP(name)) || p.allowsEmail(name) || err == nil && p.allowsURI(uri)
}

func (p *policy) checkAttribute(oid asn1.ObjectIdentifier, value string) error {
	allowed, oids := p.allow.Subject, cmpki.OIDConstants
	for _, rule := range []struct {
		oid         asn1.ObjectIdentifier
		what, field string
		values      []string
	}{
		{oids.Organization, "organization", "organizations", allowed.Organizations},
		{oids.OrganizationalUnit, "organizational unit", "organizationalUnits", allowed.OrganizationalUnits},
		{oids.Country, "country", "countries", allowed.Countries},
		{oids.Province, "province", "provinces", allowed.Provinces},
		{oids.Locality, "locality", "localities", allowed.Localities},
	} {
		if !rule.oid.Equal(oid) {
			continue
		}
		if slices.ContainsFunc(rule.values, func(listed string) bool { return p.expand(listed) == value }) {
			return nil
		}
		return p.refuse(rule.what, value, "subject."+rule.field, rule.values)
	}
	return fmt.Errorf("the value %q of subject attribute %s is not allowed: beside a common name, allow.subject can list only O, OU, C, ST and L", value, oid)
}
