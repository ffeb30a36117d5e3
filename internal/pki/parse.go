// Package pki reads, builds and signs certificates and keys. It knows nothing
// of a cluster and never reads the clock.
//
// Parsing accepts files as people save them: any line ending, a byte-order
// mark, text between blocks, any order, duplicates. No error quotes its input,
// which may be a key.
package pki

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/certlet/certlet/internal/recent"
)

// Limits on input, far above anything real, so that no object can make the controller
// spend long on parsing.
const (
	// MaxChainLength bounds a chain, its leaf and root included.
	MaxChainLength = 16

	maxPEMSize    = 1 << 20 // of a certificate file or bundle
	maxBlocks     = 1000    // in one file, sound or not
	maxKeyPEMSize = 256 << 10
	maxRSABits    = 8192
	maxRSAKeyDER  = 5000 // an 8192-bit key takes about 4,700 bytes
)

// ErrEmpty is the error for input that holds nothing but white space.
var ErrEmpty = errors.New("it is empty")

// ParseCertificates returns the distinct certificates of a PEM file, in order.
// If only some are damaged, or in another format, it returns the others beside the error.
func ParseCertificates(data []byte) (Certificates, error) {
	blocks, damage := decode(data, maxPEMSize)
	var certs Certificates
	for i, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := ParseCertificateDER(block.Bytes)
		if err == nil {
			err = checkKeySize(cert.PublicKey)
		}
		if format, _ := binaryFormat(block.Bytes); format == pkcs7DER {
			err = errors.New("it is " + string(pkcs7PEM)) // Active Directory labels its chains so
		}
		if err != nil {
			damage = fmt.Errorf("PEM block %d is not a usable certificate: %w", i+1, err)
			continue
		}
		certs = certs.With(cert)
	}
	if damage == nil {
		damage = ForeignBlock(data)
	}
	if len(certs) == 0 && damage == nil {
		return nil, errors.New("it holds no CERTIFICATE block")
	}
	return certs, damage
}

// parsedCAs has the CA certificates that were last parsed. Each pass over a leaf meets its roots several times.
var parsedCAs = recent.New[[sha256.Size]byte, *x509.Certificate](64)

// ParseCertificateDER reads one certificate. The result may be shared: do not change it.
func ParseCertificateDER(der []byte) (*x509.Certificate, error) {
	sum := sha256.Sum256(der)
	if known, found := parsedCAs.Get(sum); found {
		return known, nil
	}
	cert, err := x509.ParseCertificate(der)
	if err == nil && cert.IsCA {
		parsedCAs.Add(sum, cert)
	}
	return cert, err
}

// ParseKey returns the first private key of a PEM file, in PKCS#1, PKCS#8 or
// SEC1 form.
func ParseKey(data []byte) (crypto.Signer, error) {
	block, err := keyBlock(data)
	if err != nil {
		return nil, err
	}
	return ParseKeyDER(block.Bytes)
}

func keyBlock(data []byte) (*pem.Block, error) {
	blocks, damage := decode(data, maxKeyPEMSize)
	for _, block := range blocks {
		switch {
		case !strings.HasSuffix(" "+block.Type, " PRIVATE KEY"):
		case block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED"):
			return nil, errors.New("the key is encrypted; remove its passphrase with `openssl pkey`")
		default:
			return block, nil
		}
	}
	if damage != nil {
		return nil, damage
	}
	return nil, errors.New("it holds no PRIVATE KEY block")
}

// ParseKeyDER reads a key in PKCS#1, PKCS#8 or SEC1 form. It goes by content,
// since tools disagree on a PEM block's label.
func ParseKeyDER(der []byte) (crypto.Signer, error) {
	if len(der) > maxRSAKeyDER {
		return nil, fmt.Errorf("the key is too large; the limit is RSA with %d bits", maxRSABits)
	}
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return signer, checkKeySize(signer.Public())
		}
		return nil, errors.New("the key cannot sign; use RSA, ECDSA or Ed25519")
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, checkKeySize(key.Public())
	}
	return nil, errors.New("the key is damaged, or is not RSA, ECDSA or Ed25519 in PKCS#1, PKCS#8 or SEC1 form")
}

func checkKeySize(key crypto.PublicKey) error {
	if key, ok := key.(*rsa.PublicKey); ok && key.N.BitLen() > maxRSABits {
		return fmt.Errorf("its RSA key has %d bits, and the limit is %d", key.N.BitLen(), maxRSABits)
	}
	return nil
}

var beginMarker = []byte("-----BEGIN ")

// decode returns the sound blocks, and an error if there are none or if any
// is damaged.
func decode(data []byte, limit int) ([]*pem.Block, error) {
	if len(data) > limit {
		return nil, fmt.Errorf("it is %d bytes long, and the limit is %d", len(data), limit)
	}
	if count := bytes.Count(data, beginMarker); count > maxBlocks {
		return nil, fmt.Errorf("it holds %d PEM blocks, and the limit is %d", count, maxBlocks)
	}
	// Splitting at the marker copes with whatever precedes it on its line: a
	// byte-order mark, indentation, or the end of a file that had no newline.
	parts := bytes.Split(data, beginMarker)[1:]
	if len(parts) == 0 {
		return nil, whyNotPEM(data)
	}
	var blocks []*pem.Block
	var damage error
	for i, part := range parts {
		if block := decodeBlock(part); block != nil {
			blocks = append(blocks, block)
		} else {
			damage = fmt.Errorf("PEM block %d is cut short or damaged", i+1)
		}
	}
	return blocks, damage
}

func decodeBlock(part []byte) *pem.Block {
	clean := append(make([]byte, 0, len(beginMarker)+len(part)+1), beginMarker...)
	for line := range bytes.FieldsFuncSeq(part, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = bytes.TrimSpace(line)
		if label, ok := bytes.CutPrefix(line, []byte("-----END ")); ok {
			label, _, _ = bytes.Cut(label, []byte("-----"))
			clean = fmt.Appendf(clean, "-----END %s-----\n", label)
			break
		}
		clean = append(append(clean, line...), '\n')
	}
	block, _ := pem.Decode(clean)
	return block
}
