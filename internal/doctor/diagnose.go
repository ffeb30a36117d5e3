package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/certlet/certlet/internal/mode"
)

// judge is a cluster under judgement at one instant.
type judge struct {
	Cluster
	now time.Time
	// writers holds, by Secret, a Certificate that names it.
	writers    map[types.NamespacedName]*Certificate
	secrets    map[types.NamespacedName]*Secret
	configMaps map[types.NamespacedName]*ConfigMap
	// controllerDown is set by checkController, for the checks after it.
	controllerDown bool
	// probedByTarget is filled by the targets' checks, so that a workload's do not repeat them.
	probedByTarget map[podSecret]bool
}

// podSecret is a Secret, and the name of a pod in its namespace.
type podSecret struct {
	pod    string
	secret types.NamespacedName
}

func newJudge(cluster Cluster, now time.Time) *judge {
	j := &judge{
		Cluster: cluster, now: now, writers: map[types.NamespacedName]*Certificate{}, secrets: map[types.NamespacedName]*Secret{},
		configMaps: map[types.NamespacedName]*ConfigMap{}, probedByTarget: map[podSecret]bool{},
	}
	for i, c := range cluster.Certificates {
		j.writers[types.NamespacedName{Namespace: c.Namespace, Name: c.Spec.SecretName}] = &cluster.Certificates[i]
	}
	for i, s := range cluster.Secrets {
		j.secrets[s.NamespacedName] = &cluster.Secrets[i].Secret
	}
	for i, m := range cluster.ConfigMaps {
		j.configMaps[m.NamespacedName] = &cluster.ConfigMaps[i]
	}
	return j
}

// Diagnose judges a cluster as it is at now. The controller and every target get a result, and
// any other object only if something is wrong with it.
func Diagnose(cluster Cluster, now time.Time) Report {
	j := newJudge(cluster, now)
	results := slices.Concat(j.checkController(), unlisted(cluster.Unlisted), cluster.Policies.diagnose())
	for _, t := range cluster.Targets {
		results = append(results, j.checkTarget(t))
	}
	results = append(results, j.checkObjects()...)
	traceSources(results)

	report := newReport(results, j.notes())
	report.Checked = Checked{
		Certificates: len(j.Certificates), Imports: len(j.Imports), Secrets: len(j.Secrets), ConfigMaps: len(j.ConfigMaps), Workloads: len(j.Workloads),
		Issuers: len(slices.DeleteFunc(slices.Clone(j.Issuers), func(i Issuer) bool { return i.Missing })),
	}
	return report
}

func (j *judge) checkObjects() (results []Result) {
	add := func(object Object, findings []Finding) {
		if len(findings) > 0 {
			results = append(results, object.result(findings...))
		}
	}
	for _, c := range j.Certificates {
		add(c.object(), j.checkCertificate(&c))
	}
	for _, i := range j.Issuers {
		add(i.Object, j.checkIssuer(i))
	}
	for _, i := range j.Imports {
		add(importObject(&i), j.checkImport(&i))
	}
	for _, s := range j.Secrets {
		add(s.object(), j.checkRenewal(&s))
	}
	for _, m := range j.ConfigMaps {
		add(m.object(), j.checkConfigMap(m))
	}
	for _, w := range j.Workloads {
		add(w.Object, j.checkWorkload(w))
	}
	return results
}

func (j *judge) notes() []string {
	notes := append(applyNotes(j.Targets), notesOf(j.Policies.Gaps)...)
	if len(j.LeftOut) > 0 {
		notes = append(notes, "Some checks were left out, since this user may not "+strings.Join(distinct(j.LeftOut), "; ")+".")
	}
	if j.NoPodCertificateRights {
		notes = append(notes, "This cluster serves pod certificates, and certlet was installed without the rights to sign them. "+
			"To use them, run `certlet install` or `helm upgrade` again, or apply deploy/pod-certificates.yaml.")
	}
	return notes
}

func unlisted(gaps map[string]Gap) []Result {
	var results []Result
	for kind, gap := range gaps {
		results = append(results, newResult(kind, "", "", gap.finding()))
	}
	return results
}

func unchecked(gaps []Gap) []Finding {
	var findings []Finding
	for _, gap := range gaps {
		findings = append(findings, gap.finding())
	}
	return findings
}

func (g Gap) finding() Finding {
	f := Finding{
		Reason: CheckPrevented, Status: Unchecked,
		Cause: fmt.Sprintf("Could not %s: %s", g.Action, g.Error),
		Fix:   "Run doctor again once that works.",
	}
	if g.Right != "" {
		f.Fix = fmt.Sprintf("Run doctor as a user who may %s.", g.Right)
	}
	return f
}

func (j *judge) checkTarget(t Target) Result {
	findings := t.leftover()
	if failing(findings) {
		return newResult(t.Kind, "", t.Name, findings...)
	}
	var proof evidence
	for _, entry := range t.Entries {
		c := call{judge: j, target: t, Entry: entry, roots: parseBundle(entry.Bundle), proof: &proof}
		for _, f := range c.check() {
			if entry.Webhook != "" {
				f.Webhooks = []string{entry.Webhook}
			}
			findings = append(findings, f)
		}
	}
	untrusted := slices.ContainsFunc(findings, func(f Finding) bool {
		return f.Reason == EmptyBundle || f.Reason == PlaceholderBundle || f.Reason == WrongCA
	})
	findings = append(findings, j.checkInjection(t, untrusted)...)
	findings = append(findings, t.checkManagers(j.Controller, untrusted)...)
	findings = append(findings, t.checkEvents(untrusted, j.now)...)
	if t.Unavailable != "" && !failing(findings) {
		findings = append(findings, Finding{
			Reason: Unavailable, Status: Failing,
			Cause: "The API server reports it as not Available: " + t.Unavailable,
			Fix:   "Read the server's log, and check that the control plane can reach its pods (firewall, NetworkPolicy).",
		})
	}
	result := newResult(t.Kind, "", t.Name, append(findings, unchecked(t.Gaps)...)...)
	if result.Status == Healthy {
		result.Summary = proof.summary(j.now)
	}
	return result
}

// evidence is what was verified, so that "healthy" says on what grounds.
type evidence struct {
	pods, secrets []string
	// until is the first instant at which a verified chain expires.
	until time.Time
}

func (e *evidence) add(h observedChain, until time.Time) {
	for _, pod := range h.pods {
		e.pods = append(e.pods, h.namespace+"/"+pod)
	}
	if h.secret != nil {
		e.secrets = append(e.secrets, h.secret.String())
	}
	if e.until.IsZero() || until.Before(e.until) {
		e.until = until
	}
}

func (e *evidence) summary(now time.Time) string {
	served := "a certificate from no Secret"
	if len(e.secrets) > 0 {
		served = named("Secret", distinct(e.secrets))
	}
	return fmt.Sprintf("%s serving %s, valid for %s",
		counted(len(distinct(e.pods)), "pod"), served, duration.HumanDuration(e.until.Sub(now)))
}

// leftover recognises cert-manager's webhook with no cert-manager behind it. A Lease that is not
// live proves little alone, since cert-manager may be starting or keep it elsewhere.
func (t Target) leftover() []Finding {
	i := slices.IndexFunc(t.Entries, func(e Entry) bool { return e.Webhook == mode.WebhookName })
	if i < 0 {
		return nil
	}
	b := t.Entries[i].Backend
	deserted := len(b.Pods)+len(b.Addresses)+len(b.Unready)+len(b.Gaps) == 0
	f := Finding{
		Reason: LeftoverWebhook, Status: Failing,
		Fix: "If cert-manager is gone for good: " + mode.Presence{Webhooks: []string{command(t.Name)}}.RemoveCommand(),
	}
	switch {
	case b.Route == RouteNoService || deserted && t.CertManagerStopped:
		f.Cause = "This is cert-manager's webhook, and no pod runs behind it. It refuses writes to cert-manager's kinds, and keeps certlet from taking over."
	case t.CertManagerStopped:
		f.Status = Warning
		f.Cause = "This is cert-manager's webhook, but cert-manager's controller holds no Lease. If it is not running, nothing issues: the webhook keeps certlet from taking over."
	default:
		return nil
	}
	return []Finding{f}
}
