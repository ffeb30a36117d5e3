package pki

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
)

// Servers and approvers read PEM as encoding/pem does, which misses a block after a
// byte-order mark, indentation or a lost newline. The Mend functions rewrite a file that
// such a reader would get wrong, even one that looks only at the first block. They
// return any other file unchanged, including one that is too damaged to rewrite.

// MendKey makes the key the file's first block.
func MendKey(data []byte) []byte {
	block, err := keyBlock(data)
	if err != nil || startsWith(data, block.Bytes) {
		return data
	}
	return pem.EncodeToMemory(block)
}

// Mend makes the leaf the first block of data, the file that it came from.
func (c Chain) Mend(data []byte) []byte {
	if plain(data) && startsWith(data, c.Leaf().Raw) {
		return data
	}
	return c.Order(data)
}

// Order puts the certificates of data, the file that the chain came from, in the order of the
// chain. Any others follow.
func (c Chain) Order(data []byte) []byte {
	certs, err := ParseCertificates(data)
	if err != nil {
		return data
	}
	linked := Certificates(c).Without(func(cert *x509.Certificate) bool { return !certs.Contains(cert) })
	if ordered := linked.With(certs...); !ordered.Equal(certs) || !plain(data) || !startsWith(data, c.Leaf().Raw) {
		return ordered.PEM()
	}
	return data
}

// MendBundle keeps the order of the certificates.
func MendBundle(data []byte) []byte {
	if plain(data) {
		return data
	}
	certs, err := ParseCertificates(data)
	if err != nil {
		return data
	}
	return certs.PEM()
}

// plain reports whether encoding/pem finds every block.
func plain(data []byte) bool {
	found := 0
	for block, rest := pem.Decode(data); block != nil && len(block.Headers) == 0; block, rest = pem.Decode(rest) {
		found++
	}
	return found == bytes.Count(data, beginMarker)
}

func startsWith(data, der []byte) bool {
	first, _ := pem.Decode(data)
	return first != nil && bytes.Equal(first.Bytes, der)
}

// ParseCSR reads the first block that encoding/pem finds. It is no more lenient than
// that, or certlet could sign another request than the one that an approver saw.
func ParseCSR(data []byte) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(data)
	if block == nil {
		if _, err := decode(data, maxPEMSize); err != nil {
			return nil, err
		}
		return nil, errors.New("it has a byte-order mark, indentation or a missing line break; save it as plain PEM")
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil && !strings.HasSuffix(block.Type, "CERTIFICATE REQUEST") {
		return nil, errors.New("its first PEM block is not a CERTIFICATE REQUEST")
	}
	return csr, err
}
