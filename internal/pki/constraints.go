package pki

import (
	"cmp"
	"crypto/fips140"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	oidNameConstraints   = asn1.ObjectIdentifier{2, 5, 29, 30}
	oidPolicyConstraints = asn1.ObjectIdentifier{2, 5, 29, 36}
)

// tagDirectoryName marks a distinguished name among general names.
const tagDirectoryName = 4

// CheckConstraints names the rule of a CA in the chain that a certificate below it breaks, or is nil.
// usages are those that the leaf is meant for. It goes by neither dates nor signatures.
func (c Chain) CheckConstraints(usages []x509.ExtKeyUsage) error {
	if len(usages) > 0 && !slices.ContainsFunc(usages, func(usage x509.ExtKeyUsage) bool { return permits(c.Leaf(), usage) }) {
		return fmt.Errorf("the certificate lacks the extended key usage %s", usages[0])
	}
	for i, ca := range c[1:] {
		below := c[:i+1]
		if err := cmp.Or(checkSigning(ca, i), checkUsages(ca, c.Leaf(), usages), checkDirectoryNames(ca, below)); err != nil {
			return fmt.Errorf("CA certificate %q %w", ca.Subject, err)
		}
	}
	return c.checkAlternativeNames()
}

// Usable returns those of usages that the whole chain permits, or all of them if it permits none.
func (c Chain) Usable(usages []x509.ExtKeyUsage) []x509.ExtKeyUsage {
	usable := slices.DeleteFunc(slices.Clone(usages), func(usage x509.ExtKeyUsage) bool { return c.forbidding(usage) != nil })
	if len(usable) == 0 {
		return usages
	}
	return usable
}

// forbidding returns the first certificate in the chain that does not permit usage, or nil.
func (c Chain) forbidding(usage x509.ExtKeyUsage) *x509.Certificate {
	if i := slices.IndexFunc(c, func(cert *x509.Certificate) bool { return !permits(cert, usage) }); i >= 0 {
		return c[i]
	}
	return nil
}

// checkSigning is for a CA with that many intermediates below it.
func checkSigning(ca *x509.Certificate, intermediates int) error {
	switch {
	case ca.KeyUsage != 0 && ca.KeyUsage&x509.KeyUsageCertSign == 0:
		return errors.New("lacks the key usage for signing certificates")
	case ca.BasicConstraintsValid && ca.MaxPathLen >= 0 && intermediates > ca.MaxPathLen:
		return fmt.Errorf("has the path length constraint %d, and the number of CAs below it is %d", ca.MaxPathLen, intermediates)
	default:
		return nil
	}
}

func checkUsages(ca, leaf *x509.Certificate, usages []x509.ExtKeyUsage) error {
	for _, usage := range usages {
		if permits(leaf, usage) && !permits(ca, usage) {
			return fmt.Errorf("does not permit the extended key usage %s, only %v", usage, ca.ExtKeyUsage)
		}
	}
	return nil
}

// permits takes a certificate with no extended key usages to permit all.
func permits(cert *x509.Certificate, usage x509.ExtKeyUsage) bool {
	return len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 || usage == x509.ExtKeyUsageAny ||
		slices.Contains(cert.ExtKeyUsage, usage) || slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageAny)
}

// checkDirectoryNames applies the constraints on subjects, which OpenSSL enforces and Go does not.
func checkDirectoryNames(ca *x509.Certificate, below Chain) error {
	var constraints struct {
		Permitted []subtree `asn1:"optional,tag:0"`
		Excluded  []subtree `asn1:"optional,tag:1"`
	}
	_, _ = asn1.Unmarshal(extension(ca, oidNameConstraints).Value, &constraints) // crypto/x509 has parsed it, if it is there
	permitted, excluded := directoryNames(constraints.Permitted), directoryNames(constraints.Excluded)
	if len(permitted)+len(excluded) == 0 {
		return nil
	}
	for _, cert := range below {
		var subject pkix.RDNSequence
		if _, err := asn1.Unmarshal(cert.RawSubject, &subject); err != nil || len(subject) == 0 {
			continue
		}
		within := func(base pkix.RDNSequence) bool {
			return len(base) <= len(subject) && strings.EqualFold(base.String(), subject[:len(base)].String())
		}
		if i := slices.IndexFunc(excluded, within); i >= 0 {
			return fmt.Errorf("has a name constraint that excludes the subject %q, as it is under %q", subject, excluded[i])
		}
		if len(permitted) > 0 && !slices.ContainsFunc(permitted, within) {
			return fmt.Errorf("has a name constraint that permits only subjects under %q, and not %q", permitted, subject)
		}
	}
	return nil
}

type subtree struct{ Base asn1.RawValue }

func directoryNames(subtrees []subtree) []pkix.RDNSequence {
	var names []pkix.RDNSequence
	for _, tree := range subtrees {
		var name pkix.RDNSequence
		if _, err := asn1.Unmarshal(tree.Base.Bytes, &name); err == nil && tree.Base.Tag == tagDirectoryName {
			names = append(names, name)
		}
	}
	return names
}

// checkAlternativeNames has crypto/x509 apply the other name constraints, and those on policies. That
// verifies signatures, so it is left out for the many chains that have no such constraint.
func (c Chain) checkAlternativeNames() error {
	constrained := Certificates(c[1:]).Without(func(ca *x509.Certificate) bool { return !constrainsNames(ca) })
	if len(constrained) == 0 {
		return nil
	}
	// The copies leave out what is judged elsewhere: dates, and extensions that only Go does not know.
	at := c.Leaf().NotAfter
	bare := func(cert *x509.Certificate) *x509.Certificate {
		bare := *cert
		bare.NotBefore, bare.NotAfter, bare.UnhandledCriticalExtensions = at, at, nil
		return &bare
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	options.Roots.AddCert(bare(c.Root()))
	for _, intermediate := range c[1 : len(c)-1] {
		options.Intermediates.AddCert(bare(intermediate))
	}
	// Under fips140=only a root's short RSA key would end the check before it got to the names.
	// The verdict on signatures is not used.
	var err error
	fips140.WithoutEnforcement(func() { _, err = bare(c.Leaf()).Verify(options) })
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	if !ok {
		return nil // as for a signature that Go finds too weak, which is a caveat
	}
	var rules []string
	for _, ca := range constrained {
		rules = append(rules, fmt.Sprintf("CA certificate %q%s", ca.Subject, permittedNames(ca)))
	}
	kind := "name"
	if invalid.Reason != x509.CANotAuthorizedForThisName {
		kind = "policy"
	}
	return fmt.Errorf("a %s constraint of %s is broken: %s", kind, strings.Join(rules, " or "), cmp.Or(invalid.Detail, invalid.Error()))
}

func permittedNames(ca *x509.Certificate) string {
	names := slices.Concat(ca.PermittedDNSDomains, ca.PermittedEmailAddresses, ca.PermittedURIDomains)
	for _, network := range ca.PermittedIPRanges {
		names = append(names, network.String())
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf(", which permits %q,", names)
}
