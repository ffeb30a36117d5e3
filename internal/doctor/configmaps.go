package doctor

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/certlet/certlet/internal/pki"
)

// ConfigMap is one that certlet injects or publishes roots in, or should.
type ConfigMap struct {
	types.NamespacedName
	// Origin is the issuer or Certificate whose roots it is to hold.
	Origin Object
	// Injection is its certlet.dev/inject, and nil for a published ConfigMap.
	Injection *Injection
	// Missing and Foreign are set where Origin should publish: there is no ConfigMap, or it is another's.
	Missing, Foreign bool
	// Roots are those that it holds. Wanted are Origin's, the signing one first, and empty if unknown.
	Roots, Wanted pki.Certificates
	// Written is its last known change.
	Written time.Time
}

func (m ConfigMap) object() Object { return Object{"ConfigMap", m.Namespace, m.Name} }

// checkConfigMap names no namespace in a published ConfigMap's cause, so that a fault in all of
// them is one cause.
func (j *judge) checkConfigMap(m ConfigMap) []Finding {
	f := Finding{Reason: StaleBundle, Status: Warning, Source: j.blameController(true, Object{})}
	f.Fix = "Its Events say why certlet cannot write the ConfigMap: " + m.object().describe()
	if m.Injection == nil {
		f.Fix = "The issuer's Events say why certlet cannot write the ConfigMap: " + m.Origin.describe()
	}
	distrusted := j.announced(m.Namespace).Distrusted
	lacking, held := m.Wanted.Unexpired(j.now).Without(m.Roots.Contains), slices.IndexFunc(m.Roots, distrusted.Has)
	switch {
	case m.Injection.leadsNowhere():
		cause, fix := m.Injection.whyNowhere()
		f.Reason, f.Status = BrokenInjection, failingIf(len(m.Roots) == 0)
		f.Cause = fmt.Sprintf("The annotation %s=%s %s, so ca.crt is not kept up to date.", m.Injection.Annotation, m.Injection.Value, cause)
		f.Fix = fix
	case m.Foreign:
		f.Reason, f.Source = ConfigMapTaken, Object{}
		f.Cause = fmt.Sprintf("%s publishes its roots as %s, but someone else has made a ConfigMap of that name, which does not get them.", m.Origin, m.Name)
		f.Fix = "Delete that ConfigMap, or change the issuer's spec.publish."
	case m.Missing:
		f.Reason = NoConfigMap
		f.Cause = fmt.Sprintf("%s should publish its roots as %s in this namespace, and has not. No pod that mounts it can start.", m.Origin, m.Name)
	case held >= 0:
		f.Status = Failing
		f.Cause = fmt.Sprintf("ca.crt still holds the distrusted root %s, so clients accept whatever its key signs.", identify(m.Roots[held]))
	case len(lacking) > 0 && lacking[0].Equal(m.Wanted[0]):
		f.Status = Failing
		f.Cause = fmt.Sprintf("ca.crt lacks %s, the root that %s signs under, so clients reject its certificates.", identify(lacking[0]), m.Origin)
	case len(lacking) > 0:
		f.Cause = fmt.Sprintf("ca.crt lacks %s, which is the next or a previous root of %s.", identify(lacking[0]), m.Origin)
	default:
		return nil
	}
	return []Finding{f}
}
