package pki

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
)

// formatError names a format that holds certificates and that certlet does not read, and the
// command that converts it. It completes "it is ...".
type formatError string

func (e formatError) Error() string { return string(e) }

const (
	pkcs7PEM  formatError = "PKCS#7; convert it with `openssl pkcs7 -print_certs -in FILE`"
	pkcs7DER  formatError = "PKCS#7; convert it with `openssl pkcs7 -print_certs -inform der -in FILE`"
	pkcs12DER formatError = "PKCS#12; convert it with `openssl pkcs12 -nodes -in FILE`"
)

// foreignBlocks are the PEM blocks in which a certificate would go unnoticed.
var foreignBlocks = []struct {
	begin  string
	format formatError
}{
	{"-----BEGIN CMS-", "PKCS#7; convert it with `openssl cms -cmsout -noout -inform pem -in FILE -certsout OUT`"},
	{"-----BEGIN PKCS #7 SIGNED DATA-", pkcs7PEM},
	{"-----BEGIN PKCS12-", "PKCS#12; convert it with `openssl base64 -d -in FILE | openssl pkcs12 -nodes`"},
	{"-----BEGIN PKCS7-", pkcs7PEM},
	{"-----BEGIN TRUSTED CERTIFICATE-", "a TRUSTED CERTIFICATE; convert each with `openssl x509 -in FILE`"},
	{"-----BEGIN X509 CERTIFICATE-", "an X509 CERTIFICATE; convert each with `openssl x509 -in FILE`"},
}

// ForeignBlock names a PEM block in data that holds certificates in another format, or is nil.
// It parses nothing.
func ForeignBlock(data []byte) error {
	for _, block := range foreignBlocks {
		if bytes.Contains(data, []byte(block.begin)) {
			return fmt.Errorf("a PEM block is %w", block.format)
		}
	}
	return nil
}

// binaryFormat tells PKCS#7 and PKCS#12 by the first object identifier in them, which is signedData
// in one and data in the other.
func binaryFormat(data []byte) (formatError, bool) {
	const contentTypes = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07"
	switch head := data[:min(len(data), 32)]; {
	case bytes.Contains(head, []byte(contentTypes+"\x01")):
		return pkcs12DER, true
	case bytes.Contains(head, []byte(contentTypes+"\x02")):
		return pkcs7DER, true
	default:
		return "", false
	}
}

func whyNotPEM(data []byte) error {
	text := bytes.Join(bytes.Fields(bytes.TrimPrefix(data, []byte("\ufeff"))), nil)
	if len(text) == 0 {
		return ErrEmpty
	}
	if bytes.Contains(bytes.ReplaceAll(data, []byte{0}, nil), beginMarker) {
		return errors.New("it is UTF-16 text; save it as UTF-8")
	}
	if format, foreign := binaryFormat(data); foreign {
		return fmt.Errorf("it is %w", format)
	}
	if looksLikeDER(data) {
		return errors.New("it is DER, not PEM; convert it with `openssl x509`, `pkey` or `req`, and `-inform der`")
	}
	if inner, err := base64.StdEncoding.AppendDecode(nil, text); err == nil {
		if bytes.Contains(inner, beginMarker) {
			return errors.New("it is base64-encoded twice; encode the PEM text only once")
		}
		if format, foreign := binaryFormat(inner); foreign {
			return fmt.Errorf("it is base64 and, once decoded, %w", format)
		}
		if looksLikeDER(inner) {
			return errors.New("it is base64 of DER, not PEM; add the BEGIN and END lines")
		}
	}
	return errors.New("it is not PEM: it has no BEGIN line")
}

// looksLikeDER reports whether data is one ASN.1 SEQUENCE of its own length.
func looksLikeDER(data []byte) bool {
	if len(data) < 4 || data[0] != 0x30 {
		return false
	}
	return data[1] == 0x81 || data[1] == 0x82 || int(data[1]) == len(data)-2
}
