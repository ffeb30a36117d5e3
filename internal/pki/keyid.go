package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"slices"
)

// Go and Java try every certificate that has the issuer's name. OpenSSL takes the first one whose
// key identifier does not rule it out, and fails if that is the wrong one. So every certificate
// gets both identifiers, including those for which crypto/x509 would leave one out.

var oidAuthorityKeyID = asn1.ObjectIdentifier{2, 5, 29, 35}

// authorityKeyID is the extension of RFC 5280, section 4.2.1.1.
type authorityKeyID struct {
	KeyID  []byte          `asn1:"optional,tag:0"`
	Issuer []asn1.RawValue `asn1:"optional,tag:1"`
	Serial *big.Int        `asn1:"optional,tag:2"`
}

// identified returns a copy of template with a subject key identifier: its own if it has one,
// else that of RFC 7093, method 1, which crypto/x509 gives to CAs.
func identified(template *x509.Certificate) (*x509.Certificate, error) {
	cert := *template
	if len(cert.SubjectKeyId) > 0 {
		return &cert, nil
	}
	der, err := x509.MarshalPKIXPublicKey(cert.PublicKey)
	if err != nil {
		return nil, err
	}
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.BitString
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(info.Key.Bytes)
	cert.SubjectKeyId = sum[:20]
	return &cert, nil
}

// identifyAsOwnAuthority makes a self-signed cert name itself as its issuer. If a server may present
// it, OpenSSL must find that very certificate in a bundle, where its predecessor can have the same key
// or no identifier. So it gives its serial number too, which some verifiers forbid in a mere root.
func identifyAsOwnAuthority(cert *x509.Certificate) (err error) {
	cert.AuthorityKeyId = cert.SubjectKeyId
	if cert.IsCA && len(cert.DNSNames)+len(cert.IPAddresses) == 0 {
		return nil
	}
	if cert.SerialNumber == nil {
		if cert.SerialNumber, err = rand.Int(rand.Reader, new(big.Int).Lsh(big.NewInt(1), 159)); err != nil {
			return err
		}
	}
	subject := cert.RawSubject
	if len(subject) == 0 {
		if subject, err = asn1.Marshal(cert.Subject.ToRDNSequence()); err != nil {
			return err
		}
	}
	name := asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: tagDirectoryName, IsCompound: true, Bytes: subject}
	value, err := asn1.Marshal(authorityKeyID{cert.SubjectKeyId, []asn1.RawValue{name}, cert.SerialNumber})
	cert.ExtraExtensions = append(slices.Clip(cert.ExtraExtensions), pkix.Extension{Id: oidAuthorityKeyID, Value: value})
	return err
}

// Identifies reports whether cert's authority key identifier, if it has one, fits parent.
func Identifies(cert, parent *x509.Certificate) bool {
	var id authorityKeyID
	_, _ = asn1.Unmarshal(extension(cert, oidAuthorityKeyID).Value, &id) // an absent one rules nothing out
	return (len(id.KeyID) == 0 || len(parent.SubjectKeyId) == 0 || bytes.Equal(id.KeyID, parent.SubjectKeyId)) &&
		(id.Serial == nil || id.Serial.Cmp(parent.SerialNumber) == 0)
}

// Renews reports whether a reader that holds root accepts what next, a renewal of it, signs.
func Renews(next, root *x509.Certificate) bool {
	return SignedBy(next, root) && (!twins(next, root) || len(root.SubjectKeyId) == 0 || bytes.Equal(next.SubjectKeyId, root.SubjectKeyId))
}

// misidentified returns the first CA in the chain that the certificate below it does not identify, or nil.
func (c Chain) misidentified() *x509.Certificate {
	for i, parent := range c[1:] {
		if !Identifies(c[i], parent) {
			return parent
		}
	}
	return nil
}

// extension has no Id if cert lacks it.
func extension(cert *x509.Certificate, id asn1.ObjectIdentifier) pkix.Extension {
	if i := slices.IndexFunc(cert.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(id) }); i >= 0 {
		return cert.Extensions[i]
	}
	return pkix.Extension{}
}
