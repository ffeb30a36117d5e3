package doctor

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/phrase"
)

// parseBundle reads a caBundle exactly as the API server does, through AppendCertsFromPEM's rules.
// A more forgiving parser would call a bundle healthy that the API server cannot load.
func parseBundle(bundle []byte) []*x509.Certificate {
	var roots []*x509.Certificate
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" || len(block.Headers) > 0 {
			continue
		}
		if root, err := x509.ParseCertificate(block.Bytes); err == nil {
			roots = append(roots, root)
		}
	}
	return roots
}

func (c call) checkBundle() []Finding {
	switch {
	case c.SkipVerify:
		return []Finding{{
			Reason: Unverified, Status: Warning,
			Cause: "insecureSkipTLSVerify is set, so the API server accepts any certificate.",
			Fix:   fmt.Sprintf("Give the server a certificate for %s, set the caBundle, and remove insecureSkipTLSVerify.", c.Backend.Host),
		}}
	case len(c.roots) > 0:
		return c.checkRootsExpired()
	case len(c.Bundle) > 0:
		return []Finding{{
			Reason: PlaceholderBundle, Status: Failing, Source: c.blameInjector(),
			Cause: describePlaceholder(c.Bundle) + ", so the API server can make no call.",
			Fix:   c.target.howToFill(),
		}}
	case c.Backend.Route == RouteURL && c.target.Injection == nil:
		return nil // The API server then trusts its system roots, which suits a public URL.
	}
	return []Finding{{
		Reason: EmptyBundle, Status: Failing, Source: c.blameInjector(),
		Cause: fmt.Sprintf("The caBundle is empty, so the API server trusts only its system roots for %s.", c.Backend.Host),
		Fix:   c.target.howToFill(),
	}}
}

// describePlaceholder quotes only whitespace: anything else could be a key pasted by mistake.
func describePlaceholder(bundle []byte) string {
	const longestQuoted = 6
	if len(bytes.TrimSpace(bundle)) == 0 && len(bundle) <= longestQuoted {
		return "The caBundle is the placeholder " + base64.StdEncoding.EncodeToString(bundle)
	}
	if decoded, err := base64.StdEncoding.AppendDecode(nil, bundle); err == nil && len(parseBundle(decoded)) > 0 {
		return "The caBundle was base64-encoded twice"
	}
	return fmt.Sprintf("The caBundle holds %s and no PEM certificate", phrase.Count(len(bundle), "byte"))
}

// checkRootsExpired judges a bundle by itself, when there is no certificate to verify against it.
func (c call) checkRootsExpired() []Finding {
	if len(c.observedChains()) > 0 {
		return nil
	}
	last := c.roots[0]
	for _, root := range c.roots {
		if root.NotAfter.After(last.NotAfter) {
			last = root
		}
	}
	return c.checkDates(last, "The caBundle's last CA, "+identify(last)+",", replaceCA)
}

func (t Target) howToFill() string {
	if t.Injection == nil {
		return fmt.Sprintf("Set it to the CA of the serving certificate, or annotate the object with %s=SECRET and let certlet keep both.",
			certletv1.ServingSecretAnnotation)
	}
	injector := "certlet"
	if !t.Injection.IsCertlets() {
		injector += " or cainjector"
	}
	return fmt.Sprintf("%s asks for it to be injected. Fix the other findings first; then check that %s is running, and read its Events: %s",
		t.Injection.Annotation, injector, targetEvents())
}
