package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"time"
)

// MaySign reports whether cert is a CA whose key may sign certificates.
func MaySign(cert *x509.Certificate) bool {
	return cert.IsCA && (cert.KeyUsage == 0 || cert.KeyUsage&x509.KeyUsageCertSign != 0)
}

// CheckCA says why clients would refuse whatever the chain's first certificate signs at now, or is nil.
func (c Chain) CheckCA(now time.Time) error {
	if !MaySign(c.Leaf()) {
		return fmt.Errorf("the certificate %q is not a CA; have it issued with CA:TRUE and the key usage keyCertSign", c.Leaf().Subject)
	}
	if err := c.CheckDates(now); err != nil {
		return err
	}
	return c.checkDepth(1)
}

// checkDepth applies the CAs' path lengths to a chain with that many certificates below c.
func (c Chain) checkDepth(below int) error {
	for i, ca := range c {
		if err := checkSigning(ca, i+below-1); err != nil {
			return fmt.Errorf("CA certificate %q %w", ca.Subject, err)
		}
	}
	return nil
}

// CheckLike names the constraint that the like of leaf would break if the chain's first
// certificate signed it, or is nil. The leaf may be a pod certificate's template. A stand-in for that
// CA's key signs the trial, so the real key signs nothing that is not issued.
func (c Chain) CheckLike(leaf *x509.Certificate) error {
	if leaf.IsCA {
		if err := c.checkDepth(2); err != nil {
			return err
		}
	}
	if !c.constrains() {
		return nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	standIn := *c.Leaf()
	standIn.PublicKey, standIn.PublicKeyAlgorithm = key.Public(), x509.ECDSA
	template := &x509.Certificate{
		RawSubject: leaf.RawSubject, DNSNames: leaf.DNSNames, URIs: leaf.URIs,
		PublicKey: leaf.PublicKey, NotAfter: leaf.NotAfter, ExtKeyUsage: leaf.ExtKeyUsage,
	}
	if names := extension(leaf, oidSubjectAltName); names.Id != nil {
		template.ExtraExtensions = []pkix.Extension{names}
	}
	trial, err := KeyPair{Key: key, Chain: slices.Concat(Chain{&standIn}, c[1:])}.Sign(template)
	if err != nil {
		return err
	}
	return trial.CheckConstraints(leaf.ExtKeyUsage)
}

// constrains reports whether the chain's CAs limit what is signed under them, other than further CAs.
func (c Chain) constrains() bool {
	return slices.ContainsFunc(c, func(ca *x509.Certificate) bool {
		return constrainsNames(ca) || len(ca.ExtKeyUsage)+len(ca.UnknownExtKeyUsage) > 0
	})
}

func constrainsNames(ca *x509.Certificate) bool {
	return extension(ca, oidNameConstraints).Id != nil || extension(ca, oidPolicyConstraints).Id != nil
}
