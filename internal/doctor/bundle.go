package doctor

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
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

// blameInjector is the source of a wrong bundle that a running injector would have replaced, if none runs.
func (c call) blameInjector() Object {
	if c.target.Injection == nil {
		return Object{}
	}
	return c.blameController(c.target.Injection.IsCertlets(), Object{})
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
	return fmt.Sprintf("The caBundle holds %s and no PEM certificate", counted(len(bundle), "byte"))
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

// targetEvents names no target, so that targets with one fault get one fix. The Events of
// cluster-scoped objects are kept in the default namespace.
func targetEvents() string {
	return kubectl(metav1.NamespaceDefault, "get", "events", "--field-selector", "source="+kube.FieldManager)
}

// checkInjection finds what would make an injector skip the target.
func (j *judge) checkInjection(t Target, untrusted bool) []Finding {
	i := t.Injection
	if i == nil {
		return nil
	}
	var cause, fix string
	var source Object
	switch s := i.Secret; {
	case i.leadsNowhere():
		cause, fix = i.whyNowhere()
	case s == nil:
		return nil
	case s.Missing:
		cause, fix = fmt.Sprintf("leads to Secret %s, which does not exist", s), "Create the Secret, or get its Certificate issued."
		source = j.blameCertificate(s, Object{})
	case len(s.CA) == 0:
		cause = fmt.Sprintf("leads to Secret %s, which has no certificate in ca.crt", s)
		fix = "Use an issuer that returns its CA, or put the CA in ca.crt. Injectors read no other key."
	case i.Annotation == cmapi.WantInjectFromSecretAnnotation && !s.AllowsInjection:
		cause = fmt.Sprintf("names Secret %s, which does not allow injection", s)
		fix = kubectl(s.Namespace, "annotate", "--overwrite", "secret", s.Name, cmapi.AllowsInjectionFromSecretAnnotation+"=true")
	case i.Annotation == cmapi.WantInjectAnnotation && s.Namespace+"/"+s.CertificateName != i.Value:
		cause = fmt.Sprintf("leads to Secret %s, which was not issued for that Certificate", s)
		fix = "Give each Certificate a secretName of its own, and wait until this one is Ready."
	default:
		return nil
	}
	return []Finding{{
		Reason: BrokenInjection, Status: failingIf(untrusted), Source: source,
		Cause: fmt.Sprintf("The annotation %s=%s %s, so the caBundle is not kept up to date.", i.Annotation, i.Value, cause),
		Fix:   fix,
	}}
}

// leadsNowhere is false for a nil Injection.
func (i *Injection) leadsNowhere() bool { return i != nil && (i.Invalid != nil || i.Dangling) }

// whyNowhere gives a cause that completes "The annotation ...".
func (i *Injection) whyNowhere() (cause, fix string) {
	if i.Invalid != nil {
		return "is malformed", "Correct the annotation: " + i.Invalid.Message + "."
	}
	return "names nothing that exists", "Correct the annotation, or create what it names."
}
