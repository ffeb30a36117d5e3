package serving

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/companion"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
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

// recordCompanions is the reverse of recordedIn.
func recordCompanions(template *cmapi.CertificateSecretTemplate, companions companion.Set) {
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
