package doctor

import (
	"fmt"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
)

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

// blameInjector is the source of a wrong bundle that a running injector would have replaced, if none runs.
func (c call) blameInjector() Object {
	if c.target.Injection == nil {
		return Object{}
	}
	return c.blameController(c.target.Injection.IsCertlets(), Object{})
}
