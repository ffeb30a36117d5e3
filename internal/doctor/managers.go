package doctor

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/certlet/certlet/internal/mode"
)

const applyConflict = "An unforced server-side apply (Helm 4's upgrade) fails with a conflict on the field, " +
	"before any admission policy could save it; any other apply overwrites the CA until it is injected again."

const removeBundle = "Remove the caBundle field from the manifest, even if it is empty or Cg==. Until then, apply with --force-conflicts."

// injects recognises the field managers of certlet, cainjector and OpenShift's service CA.
func (m Manager) injects() bool {
	return m.isCertlet() || m.isCainjector() || m.Name == "service-ca-operator"
}

func (m Manager) isCertlet() bool    { return strings.HasPrefix(m.Name, "certlet") }
func (m Manager) isCainjector() bool { return strings.HasSuffix(m.Name, "cainjector") }

// defersToCainjector reports whether certlet is known to leave cainjector's targets alone.
func (c Controller) defersToCainjector() bool {
	return c.Deployment != nil && c.Flags()["inject"] != mode.InjectAlways.String()
}

// checkManagers finds second writers of the caBundle. A writer loses the field from managedFields
// as soon as the injector repairs it, so stored manifests count as evidence too.
func (t Target) checkManagers(controller Controller, untrusted bool) []Finding {
	handedOver := controller.defersToCainjector() && slices.ContainsFunc(t.Managers, func(m Manager) bool { return m.OwnsBundle && m.isCainjector() })
	var injectors, others []string
	for _, m := range t.Managers {
		switch {
		case handedOver && m.isCertlet(): // it stays a co-owner until cainjector applies another bundle
		case m.OwnsBundle && m.injects():
			injectors = append(injectors, m.Name)
		case m.OwnsBundle:
			others = append(others, m.Name)
		}
	}
	injectors, others = distinct(injectors), distinct(others)

	var findings []Finding
	add := func(cause, fix string) {
		findings = append(findings, Finding{Reason: CompetingManager, Status: failingIf(untrusted), Cause: cause, Fix: fix})
	}
	if len(injectors) > 1 {
		add(fmt.Sprintf("Two injectors write the caBundle: %s.", join(injectors)),
			"Keep one injection annotation on it, and run certlet with --inject=auto, which leaves cert-manager's annotations to a live cainjector.")
	}
	if t.Injection != nil && len(others) > 0 {
		add(fmt.Sprintf("%s asks for the caBundle to be injected, but %s also wrote it. %s", t.Injection.Annotation, named("field manager", others), applyConflict),
			removeBundle+" If a controller writes it, turn off that controller's own certificate handling, or remove the annotation.")
		return findings
	}
	for _, m := range t.Manifests {
		if t.contradicts(m) {
			add(fmt.Sprintf("The manifest in %s sets a caBundle other than the one that %s wrote. %s",
				m.Location, named("field manager", slices.Concat(injectors, others)), applyConflict), removeBundle)
		}
	}
	return findings
}

// eventLife is how long an Event of certlet's is taken to be true still. certlet repeats
// the Warning Contested more often than this.
const eventLife = 15 * time.Minute

// checkEvents reports what only the injector's Events show: that another writer keeps
// overwriting the caBundle, which looks healthy just after each repair, or why the
// injector will not write a bundle.
func (t Target) checkEvents(untrusted bool, now time.Time) []Finding {
	var findings []Finding
	for _, e := range t.Warnings {
		cause := fmt.Sprintf("certlet reported at %s: %s.", when(e.Last, now), strings.TrimSuffix(e.Message, "."))
		switch {
		case e.Reason == "Contested" && now.Sub(e.Last) < eventLife:
			findings = append(findings, Finding{
				Reason: CompetingManager, Status: failingIf(untrusted), Cause: cause,
				Fix: "Stop the other writer: take what certlet writes out of its manifests, or turn off its own certificate handling.",
			})
		case e.Reason != "Contested" && untrusted:
			findings = append(findings, Finding{
				Reason: BrokenInjection, Status: Failing, Cause: cause,
				Fix: "Do as that says, unless a later Event shows that it is settled: " + targetEvents(),
			})
		}
	}
	return findings
}

// contradicts reports whether applying m again would change a caBundle.
func (t Target) contradicts(m Manifest) bool {
	return slices.ContainsFunc(t.Entries, func(e Entry) bool {
		declared, ok := m.Bundles[e.Webhook]
		return ok && len(e.Bundle) > 0 && !bytes.Equal(declared, e.Bundle)
	})
}

// applyNotes covers the one fault that leaves no trace in the cluster: a refused server-side
// apply, by a tool that stores no manifest there.
func applyNotes(targets []Target) []string {
	var appliers []string
	for _, t := range targets {
		if t.Injection == nil || len(t.Manifests) > 0 {
			continue
		}
		for _, m := range t.Managers {
			if m.Applies && !m.OwnsBundle && !m.injects() {
				appliers = append(appliers, m.Name)
			}
		}
	}
	if len(appliers) == 0 {
		return nil
	}
	slices.Sort(appliers)
	return []string{fmt.Sprintf("If a server-side apply by %s fails with a conflict on caBundle, its manifest holds a placeholder "+
		`("" or Cg==) for the injected field. The API server refuses that before any admission policy runs. `+
		"Remove the field from the manifest, or apply with --force-conflicts.", list(distinct(appliers)))}
}
