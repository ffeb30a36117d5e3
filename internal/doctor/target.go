package doctor

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/phrase"
)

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

func (e *evidence) add(seen observedChain, until time.Time) {
	for _, pod := range seen.pods {
		e.pods = append(e.pods, seen.namespace+"/"+pod)
	}
	if seen.secret != nil {
		e.secrets = append(e.secrets, seen.secret.String())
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
		phrase.Count(len(distinct(e.pods)), "pod"), served, duration.HumanDuration(e.until.Sub(now)))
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
