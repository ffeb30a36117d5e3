package pki

import (
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

var (
	oidSubjectAltName   = asn1.ObjectIdentifier{2, 5, 29, 17}
	oidBasicConstraints = asn1.ObjectIdentifier{2, 5, 29, 19}
)

// Caveats says, a sentence each, which clients refuse a chain that passes CheckConstraints, and
// what to do about it. roots is the ca.crt that goes with the chain, and usages are those asked for.
func (c Chain) Caveats(roots Certificates, usages []x509.ExtKeyUsage) []string {
	return slices.Concat(c.nameCaveats(usages), c.usageCaveats(usages), c.linkCaveats(roots), c.extensionCaveats(), c.algorithmCaveats())
}

// Defects are the caveats that a CA's chain gives to whatever it signs, except those of missing
// extensions: many a company's root has them, and mostly only OpenSSL's strict mode minds.
func (c Chain) Defects() []string {
	return slices.Concat(c.linkCaveats(Certificates{c.Root()}), c.algorithmCaveats())
}

// NamesNoIssuer reports whether cert has an empty issuer name. Java reads no file that holds such a certificate.
func NamesNoIssuer(cert *x509.Certificate) bool { return len(cert.Issuer.Names) == 0 }

type sentences []string

func (s *sentences) addIf(holds bool, format string, args ...any) {
	if holds {
		*s = append(*s, fmt.Sprintf(format, args...))
	}
}

func (c Chain) nameCaveats(usages []x509.ExtKeyUsage) (s sentences) {
	leaf, cn := c.Leaf(), c.Leaf().Subject.CommonName
	if slices.ContainsFunc(c, NamesNoIssuer) {
		s.addIf(len(c) == 1, "Java refuses it, as its issuer name is empty; give it a commonName or another subject")
		s.addIf(len(c) > 1, "Java and OpenSSL in strict mode refuse it, as an issuer name is empty; give its CA a commonName or another subject")
	}
	hostless := len(leaf.DNSNames)+len(leaf.IPAddresses)+len(leaf.URIs) == 0
	cnIsLabels := cn != "" && !strings.ContainsAny(cn, " @:/")
	cnIsHost := cnIsLabels && strings.Contains(cn, ".")
	s.addIf(hostless && !leaf.IsCA && (slices.Contains(usages, x509.ExtKeyUsageServerAuth) || len(usages) == 0 && cnIsHost),
		"Go refuses it from a server, as it has no alternative name; put the server's name in dnsNames")
	if i := slices.IndexFunc(leaf.DNSNames, func(name string) bool { return strings.Contains(name, "_") }); i >= 0 {
		s = append(s, fmt.Sprintf("Java refuses the name %q for its underscore; call the server by another", leaf.DNSNames[i]))
	}
	if len(leaf.DNSNames) == 0 && cnIsLabels && !leaf.IsCA {
		// With no DNS name, the common name is held to the name constraints: by OpenSSL if it has
		// a dot, and by Java to those of all but the root.
		asHost := *leaf
		asHost.DNSNames, asHost.Extensions = []string{cn}, []pkix.Extension{{Id: oidSubjectAltName}}
		chain := slices.Concat(Chain{&asHost}, c[1:])
		const why = "as a name constraint of its CA forbids the common name %q; change that, or add a permitted DNS name"
		s.addIf(cnIsHost && chain.checkAlternativeNames() != nil, "OpenSSL and Python refuse it, "+why, cn)
		s.addIf(Chain(chain.Presented()).checkAlternativeNames() != nil, "Java refuses it, "+why, cn)
	}
	return s
}

func (c Chain) usageCaveats(usages []x509.ExtKeyUsage) (s sentences) {
	leaf := c.Leaf()
	hosted := len(leaf.DNSNames)+len(leaf.IPAddresses) > 0
	if len(usages) == 0 && hosted && !leaf.IsCA {
		usages = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	for _, usage := range usages {
		if cert := c.forbidding(usage); cert != nil {
			s = append(s, fmt.Sprintf("It is refused for %s, which %q does not permit; correct its usages, or use another issuer", usage, cert.Subject))
		}
	}
	forTLS := func(usages []x509.ExtKeyUsage) bool {
		return slices.Contains(usages, x509.ExtKeyUsageServerAuth) || slices.Contains(usages, x509.ExtKeyUsageClientAuth)
	}
	// A mere CA may list those usages for the sake of its leaves.
	mereCA := leaf.IsCA && (!hosted || leaf.KeyUsage&x509.KeyUsageCRLSign != 0)
	s.addIf(forTLS(usages) && !mereCA && leaf.KeyUsage != 0 && leaf.KeyUsage&x509.KeyUsageDigitalSignature == 0,
		"Java refuses it in a handshake, and OpenSSL may; add the usage \"digital signature\"")
	for _, cert := range c {
		s.addIf(slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageAny) && !forTLS(cert.ExtKeyUsage),
			"OpenSSL refuses it in a handshake, as %q has the usage \"any\" in place of \"server auth\" or \"client auth\"; name those", cert.Subject)
	}
	s.addIf(len(c) > 1 && !leaf.IsCA && leaf.KeyUsage&x509.KeyUsageCertSign != 0,
		"OpenSSL in strict mode refuses it, as it is no CA; remove the usage \"cert sign\"")
	for i, ca := range c[1:] {
		s.addIf(leaf.IsCA && ca.BasicConstraintsValid && ca.MaxPathLen == i,
			"Whatever it signs is refused, as CA certificate %q has the path length constraint %d; use another issuer", ca.Subject, ca.MaxPathLen)
	}
	return s
}

func (c Chain) linkCaveats(roots Certificates) (s sentences) {
	s.addIf(len(roots) > 0 && (!SelfSigned(c.Root()) || !roots.Contains(c.Root())),
		"OpenSSL, Node and Python refuse it against its ca.crt, which lacks the self-signed root above %q; give the issuer its whole chain", c.Root().Subject)
	if i := slices.IndexFunc(roots, NamesNoIssuer); i >= 0 && !slices.ContainsFunc(c, NamesNoIssuer) {
		s = append(s, fmt.Sprintf("Java cannot read its ca.crt, as root %s there has no subject; use a truststore, or distrust that root", ShortFingerprint(roots[i])))
	}
	if ca := c.misidentified(); ca != nil {
		s = append(s, fmt.Sprintf("OpenSSL, Node and Python refuse it, as CA certificate %q has another key identifier than the one that it is known by; renew what that CA has signed", ca.Subject))
	}
	return s
}

func (c Chain) extensionCaveats() (s sentences) {
	for i, ca := range c[1:] {
		switch cert := c[i]; {
		case ca.Version > 1 && (len(ca.SubjectKeyId) == 0 || ca.KeyUsage == 0 || !extension(ca, oidBasicConstraints).Critical):
			s = append(s, fmt.Sprintf("OpenSSL in strict mode refuses it, as CA certificate %q lacks a key identifier, a key usage or critical basic constraints; reissue that CA", ca.Subject))
		case cert.Version == 1 || extension(cert, oidAuthorityKeyID).Id != nil:
		case slices.Equal(cert.RawSubject, ca.RawSubject):
			s = append(s, fmt.Sprintf("OpenSSL, Node and Python refuse it, as %q has its CA's subject and no authority key identifier; renew that certificate", cert.Subject))
		default:
			s = append(s, fmt.Sprintf("OpenSSL in strict mode refuses it, as %q has no authority key identifier; reissue that certificate", cert.Subject))
		}
	}
	return s
}

func (c Chain) algorithmCaveats() (s sentences) {
	for _, cert := range c {
		s = append(s, algorithmCaveats(cert)...)
	}
	return s
}

func algorithmCaveats(cert *x509.Certificate) (s sentences) {
	switch algorithm := cert.SignatureAlgorithm; {
	case SelfSigned(cert): // nobody checks a root's signature
	case algorithm == x509.UnknownSignatureAlgorithm:
		s = append(s, fmt.Sprintf("Go refuses it, as it does not know how %q is signed; have that certificate signed with another algorithm", cert.Subject))
	case hasBrokenHash(algorithm):
		s = append(s, fmt.Sprintf("Go, OpenSSL, Node and Python refuse it, as %q is signed with %s; have that certificate signed again", cert.Subject, algorithm))
	}
	key, isRSA := cert.PublicKey.(*rsa.PublicKey)
	s.addIf(isRSA && key.N.BitLen() < 2048, "Python refuses it, and OpenSSL may, as the RSA key of %q has fewer than 2,048 bits; replace that key", cert.Subject)
	s.addIf(cert.SerialNumber.Sign() < 0, "Go refuses it, as %q has a negative serial number; reissue that certificate", cert.Subject)
	s.addIf(len(cert.UnhandledCriticalExtensions) > 0,
		"Go refuses it, as it does not know all of the critical extensions %v of %q", cert.UnhandledCriticalExtensions, cert.Subject)
	return s
}
