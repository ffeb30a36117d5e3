package doctor

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/certlet/certlet/internal/phrase"
	"github.com/certlet/certlet/internal/pki"
)

// mostListed keeps a sentence readable when a Service has fifty pods or a bundle fifty roots.
const mostListed = 5

func join(items []string) string { return strings.Join(items, ", ") }

// list joins the first few items, and counts the rest.
func list(items []string) string { return phrase.List(items, mostListed) }

// distinct drops repeats and keeps the order.
func distinct(items []string) []string {
	var out []string
	for _, item := range items {
		if !slices.Contains(out, item) {
			out = append(out, item)
		}
	}
	return out
}

// named gives "pod a" or "pods a, b".
func named(noun string, names []string) string {
	return phrase.Plural(len(names), noun) + " " + list(names)
}

// when gives an instant and its distance from now.
func when(t, now time.Time) string {
	stamp := t.UTC().Format(time.RFC3339)
	if t.After(now) {
		return fmt.Sprintf("%s (in %s)", stamp, duration.HumanDuration(t.Sub(now)))
	}
	return fmt.Sprintf("%s (%s ago)", stamp, duration.HumanDuration(now.Sub(t)))
}

// identify names a certificate by its subject and the start of its SHA-256 fingerprint, since two
// renderings of a chart give two CAs of one name.
func identify(c *x509.Certificate) string {
	return fmt.Sprintf("%s (SHA-256 %s)", nameOf(c), pki.ShortFingerprint(c))
}

// nameOf gives the subject or, as many Certificates ask for none, the first alternative name.
func nameOf(c *x509.Certificate) string {
	if subject := c.Subject.String(); subject != "" {
		return strconv.Quote(subject)
	}
	if names := pki.Names(c); len(names) > 0 {
		return strconv.Quote(names[0])
	}
	return "a certificate with no name"
}

// signerOf names whoever signed the top of a chain.
func signerOf(chain pki.Chain) string {
	top := chain.Root()
	switch issuer := top.Issuer.String(); {
	case issuer != "":
		return strconv.Quote(issuer)
	case pki.SelfSigned(top):
		return nameOf(top)
	}
	return "a CA with no subject"
}
