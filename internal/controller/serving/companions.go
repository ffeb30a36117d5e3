package serving

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/companion"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/validate"
)

// recordedIn returns the companions that a Secret's annotations, or its template's, say are
// in force. The record tells a field that a companion has set from one that a policy has.
func recordedIn(annotations map[string]string) companion.Set {
	var record map[string]string
	if json.Unmarshal([]byte(annotations[certletv1.CompanionsAnnotation]), &record) != nil {
		return nil
	}
	return companion.In(record)
}

func record(template *cmapi.CertificateSecretTemplate, companions companion.Set) {
	delete(template.Annotations, certletv1.CompanionsAnnotation)
	if len(companions) > 0 {
		text, _ := json.Marshal(companions) // strings cannot fail
		template.Annotations[certletv1.CompanionsAnnotation] = string(text)
	}
}

func companionsOf(crt *cmapi.Certificate) companion.Set {
	if crt.Spec.SecretTemplate == nil {
		return nil
	}
	return recordedIn(crt.Spec.SecretTemplate.Annotations)
}

func (s state) currentCompanions() companion.Set {
	if crt := s.ownCertificate(); crt != nil {
		return companionsOf(crt)
	}
	if s.secret != nil && tlssecret.MadeForAnnotation(s.secret) {
		return recordedIn(s.secret.Annotations)
	}
	return nil
}

// withoutAltNames leaves the names that stand for hosts.
func withoutAltNames(names []string, companions companion.Set) []string {
	var asked cmapi.CertificateSpec
	_ = companions.Apply(&asked) // a record that cannot be read has added no name
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(asked.DNSNames, name) })
}

// askedCompanions joins the applicants' companions, so that it is enough for one of them to
// have each. Where they differ, the rule is that of chooseIssuer: the present value while any
// applicant asks for it, else the oldest applicant's. The others get a Problem.
func (s state) askedCompanions() (companion.Set, map[types.UID]*problem.Problem, error) {
	applicants, current := slices.SortedFunc(slices.Values(s.applicants), byAge), s.currentCompanions()
	asked, winners := companion.Set{}, map[string]applicant{}
	for _, a := range applicants {
		if err := a.companions().Apply(new(cmapi.CertificateSpec)); err != nil {
			return nil, nil, fmt.Errorf("%s has a bad %w", a, err)
		}
		for key, value := range a.companions() {
			present, inForce := current[key]
			if earlier, taken := asked[key]; !taken || inForce && value == present && earlier != present {
				asked[key], winners[key] = value, a
			}
		}
	}
	conflicts := map[types.UID]*problem.Problem{}
	for _, a := range applicants {
		own := a.companions()
		for _, key := range own.Keys() {
			if !companion.Same(key, own[key], asked[key]) {
				conflicts[a.meta.UID] = problem.New(reasonCompanionConflict,
					"Its %s is %.100q, but it shares Secret %s with %s, whose %.100q is used; give them the same value, or a Secret each",
					key, own[key], s.key, winners[key], asked[key])
				break
			}
		}
	}
	return asked, conflicts, nil
}

// companionWait gives companions that nothing asks for the grace that hosts get, and for
// the same reasons. Like hostExpiries it is kept in memory only.
type companionWait struct {
	// seen tells that this process has seen the applicants ask for all that is in force.
	seen bool
	// until is when the companions that nothing asks for go, or zero if there are none.
	until time.Time
}

// advance returns the companions that should be in force now. A new value ends the wait, since
// it comes from an edit, and may not fit the companions that the same edit has removed.
func (w companionWait) advance(asked, current companion.Set, now time.Time) (companion.Set, companionWait) {
	if onlyFewer := len(asked) < len(current) && maps.Equal(current.With(asked), current); !onlyFewer {
		return asked, companionWait{seen: true}
	}
	if w.until.IsZero() {
		w.until = now.Add(restoreGrace)
		if w.seen {
			w.until = now.Add(syncGrace)
		}
	}
	if now.Before(w.until) {
		return current, w
	}
	return asked, w
}

// checkCompanions says why spec, which has the companions applied, must not be written.
func (s state) checkCompanions(companions companion.Set, spec *cmapi.CertificateSpec) error {
	if err := validate.Certificate(spec); err != nil {
		return fmt.Errorf("the Certificate would be invalid: %w", err)
	}
	// What others have set on the Certificate is not the applicants' to answer for.
	var asked cmapi.CertificateSpec
	if err := companions.Apply(&asked); err != nil {
		return err
	}
	if template := asked.SecretTemplate; template != nil {
		for _, key := range slices.Sorted(maps.Keys(template.Annotations)) {
			if strings.HasPrefix(key, certletv1.Group+"/") {
				return fmt.Errorf("%s may not set certlet's own annotation %s", cmapi.IngressSecretTemplate, key)
			}
		}
	}
	if i := slices.IndexFunc(s.applicants, applicant.isTarget); i >= 0 && !servesTLS(asked.Usages) {
		return fmt.Errorf("%s lacks %q, without which the API server cannot call the Service of %s", cmapi.UsagesAnnotationKey, cmapi.UsageServerAuth, s.applicants[i])
	}
	if spec.IssuerRef.Kind != cmapi.ClusterIssuerKind {
		return nil
	}
	if err := s.checkOwnIdentity(asked); err != nil {
		return fmt.Errorf("%w, and a ClusterIssuer signs that only for a Certificate of your own", err)
	}
	return nil
}

func servesTLS(usages []cmapi.KeyUsage) bool {
	_, extended, _ := cmpki.KeyUsagesForCertificateOrCertificateRequest(usages, false) // the usages are valid
	return len(extended) == 0 || slices.Contains(extended, x509.ExtKeyUsageServerAuth) || slices.Contains(extended, x509.ExtKeyUsageAny)
}

var tlsUsages = []cmapi.KeyUsage{
	cmapi.UsageSigning, cmapi.UsageDigitalSignature, cmapi.UsageKeyEncipherment, cmapi.UsageKeyAgreement, cmapi.UsageServerAuth, cmapi.UsageClientAuth,
}

// checkOwnIdentity refuses all that is more than TLS for a Service of the namespace. A
// ClusterIssuer has no policy, and is trusted beyond the namespace. The right to annotate a
// Service must not become the right to be anyone under it.
func (s state) checkOwnIdentity(asked cmapi.CertificateSpec) error {
	suffix := "." + s.key.Namespace + ".svc"
	for _, name := range append(asked.DNSNames, asked.CommonName) {
		if name != "" && !strings.HasSuffix(name, suffix) && !strings.HasSuffix(name, suffix+"."+s.clusterDomain) {
			return fmt.Errorf("the name %.100q is not under %s", name, suffix)
		}
	}
	if asked.Subject != nil || len(asked.IPAddresses)+len(asked.EmailAddresses) > 0 {
		return errors.New("a subject, an IP address or an email address is asked for")
	}
	for _, usage := range asked.Usages {
		if !slices.Contains(tlsUsages, usage) {
			return fmt.Errorf("the usage %q is not for TLS", usage)
		}
	}
	return nil
}

// issuanceFailure repeats why the Certificate is not issued, if it has companions. They may
// be what its issuer refuses, and whoever wrote them looks at the applicant.
func issuanceFailure(crt *cmapi.Certificate) *problem.Problem {
	issuing := certstatus.Condition(crt, cmapi.CertificateConditionIssuing)
	companions := companionsOf(crt)
	if len(companions) == 0 || issuing.Status != cmmeta.ConditionFalse || issuing.ObservedGeneration != crt.Generation {
		return nil
	}
	return problem.New(reasonNotIssued, "Certificate %s/%s is not issued, so its Secret stays as it is: %s. Check %s",
		crt.Namespace, crt.Name, strings.TrimSuffix(issuing.Message, "."), strings.Join(companions.Keys(), ", "))
}
