package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"regexp"
	"strings"
)

const shortFingerprintDigits = 12

var (
	// opensslLabel is what `openssl x509 -fingerprint` prints before the digits.
	opensslLabel = regexp.MustCompile(`(?i)sha[0-9-]+ fingerprint=`)
	prefixDigits = regexp.MustCompile(`^[0-9a-f]{12,64}$`)
)

// Fingerprint is the SHA-256 of the certificate, in lower-case hex.
func Fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.Raw)
	return hex.EncodeToString(sum[:])
}

// ShortFingerprint is enough of the fingerprint for a message.
func ShortFingerprint(cert *x509.Certificate) string {
	return Fingerprint(cert)[:shortFingerprintDigits]
}

// FingerprintPrefix is a Fingerprint, or as much of its start as ShortFingerprint gives, or more.
type FingerprintPrefix string

// ParseFingerprints reads fingerprints as certlet or openssl prints them, with commas or
// white space between. It returns the words that are none as they were written.
func ParseFingerprints(text string) (prefixes []FingerprintPrefix, invalid []string) {
	for word := range strings.FieldsFuncSeq(opensslLabel.ReplaceAllString(text, " "), func(r rune) bool { return r == ',' || r <= ' ' }) {
		if digits := strings.ReplaceAll(strings.ToLower(word), ":", ""); prefixDigits.MatchString(digits) {
			prefixes = append(prefixes, FingerprintPrefix(digits))
		} else {
			invalid = append(invalid, word)
		}
	}
	return prefixes, invalid
}

// Matches takes a whole fingerprint.
func (p FingerprintPrefix) Matches(fingerprint string) bool {
	return strings.HasPrefix(fingerprint, string(p))
}
