package pki

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"time"
)

// Certificates is an ordered set. No method changes its receiver.
type Certificates []*x509.Certificate

// Contains reports whether cert is in the set.
func (c Certificates) Contains(cert *x509.Certificate) bool {
	return slices.ContainsFunc(c, cert.Equal)
}

// With returns the set followed by those of more that it lacks.
func (c Certificates) With(more ...*x509.Certificate) Certificates {
	c = slices.Clip(c)
	for _, cert := range more {
		if cert != nil && !c.Contains(cert) {
			c = append(c, cert)
		}
	}
	return c
}

// Without returns the certificates for which drop is false.
func (c Certificates) Without(drop func(*x509.Certificate) bool) Certificates {
	return slices.DeleteFunc(slices.Clone(c), drop)
}

// Unexpired returns the certificates that have not expired at now.
func (c Certificates) Unexpired(now time.Time) Certificates {
	return c.Without(func(cert *x509.Certificate) bool { return Expired(cert, now) })
}

// Equal reports whether both hold the same certificates in the same order.
func (c Certificates) Equal(other Certificates) bool {
	return slices.EqualFunc(c, other, (*x509.Certificate).Equal)
}

// FirstToExpire returns the certificate that ends soonest, or nil if there is none.
func (c Certificates) FirstToExpire() *x509.Certificate {
	if len(c) == 0 {
		return nil
	}
	return slices.MinFunc(c, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}

// PEM encodes the set.
func (c Certificates) PEM() []byte {
	var out []byte
	for _, cert := range c {
		out = append(out, PEM(cert)...)
	}
	return out
}

// PEM encodes one certificate.
func PEM(cert *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})
}

// Serial is the serial number in hex.
func Serial(cert *x509.Certificate) string {
	return cert.SerialNumber.Text(16)
}

// Names lists the common name, if no SAN repeats it, and the SANs.
func Names(cert *x509.Certificate) []string {
	names := slices.Concat(cert.DNSNames, cert.EmailAddresses)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	for _, uri := range cert.URIs {
		names = append(names, uri.String())
	}
	if cn := cert.Subject.CommonName; cn != "" && !slices.Contains(names, cn) {
		names = slices.Insert(names, 0, cn)
	}
	return names
}

// Expired reports whether cert has ended at now. The last instant counts as
// ended, so that a timer set for NotAfter finds it so.
func Expired(cert *x509.Certificate, now time.Time) bool {
	return !now.Before(cert.NotAfter)
}
