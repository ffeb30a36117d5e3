package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/phrase"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/workload"
)

// none fills a cell that has no value.
const none = "-"

// summary counts the entries, and says whether certlet is running.
func summary(inv inventory.Inventory) []string {
	attention := 0
	for _, entries := range [][]inventory.Entry{inv.Issuers, inv.Certificates} {
		for _, e := range entries {
			if e.State.NeedsAttention() {
				attention++
			}
		}
	}
	counts := phrase.Count(len(inv.Issuers), "issuer") + " and " + phrase.Count(len(inv.Certificates), "certificate")
	if inv.Namespace != "" {
		counts += " for namespace " + inv.Namespace
	}
	switch {
	case attention == 1:
		counts += "; 1 needs attention"
	case attention > 1:
		counts += fmt.Sprintf("; %d need attention", attention)
	case len(inv.Issuers)+len(inv.Certificates) > 0:
		counts += "; none needs attention"
	}
	switch controller := inv.Controller; controller.State {
	case lease.Running:
		return []string{counts + ". certlet is running."}
	case lease.Absent:
		return []string{counts + ".", "certlet was not found in this cluster."}
	case lease.Stopped:
		return []string{counts + ".", "certlet is NOT running: " + controller.Evidence + "."}
	default:
		return []string{counts + ".", "Whether certlet is running is not known: " + controller.Evidence + "."}
	}
}

// Gaps says in a few sentences what could not be read. The text is not yet safe for a terminal.
func Gaps(inv inventory.Inventory) []string {
	var forbidden, failed, sentences []string
	var firstError, hint string
	for _, gap := range inv.Unread {
		resource, _, _ := strings.Cut(gap.Resource, ".")
		if gap.Namespace != "" && gap.Namespace != inv.Namespace {
			resource += " in " + gap.Namespace
		}
		if !gap.Forbidden {
			failed, firstError = append(failed, resource), cmp.Or(firstError, gap.Error)
			continue
		}
		forbidden = append(forbidden, resource)
		if inv.Namespace == "" && gap.Resource == inventory.CertificatesResource {
			hint = " With rights in one namespace, pass -n."
		}
	}
	if len(forbidden) > 0 {
		sentences = append(sentences, "Incomplete: this account may not read "+strings.Join(forbidden, ", ")+"."+hint)
	}
	if len(failed) > 0 {
		sentences = append(sentences, "Incomplete: could not read "+strings.Join(failed, ", ")+".", "The first error: "+firstError)
	}
	return sentences
}

// notes explain an entry's state and its rotation.
func notes(e inventory.Entry, now time.Time) []string {
	var sentences []string
	if e.Message != "" && e.State != inventory.OK {
		sentences = append(sentences, e.Message)
	}
	if r := e.Rotation; r != nil {
		switch wait := (progress.Wait{Limit: r.Limit, For: rotation.Stragglers(r.WaitsFor), Stuck: r.Stuck}); {
		case r.Deadline.IsZero():
			sentences = append(sentences, fmt.Sprintf("Step %s is in progress. Its controller shows no deadline.", r.Step))
		case wait.Provisional():
			sentences = append(sentences, fmt.Sprintf("Step %s has just begun.", r.Step))
		default:
			sentences = append(sentences, fmt.Sprintf("Step %s waits until %s (%s), when %s.", r.Step, stamp(r.Deadline), fromNow(r.Deadline, now), r.Limit))
		}
		if stragglers := rotation.Stragglers(r.WaitsFor); stragglers.Count() == 1 {
			sentences = append(sentences, fmt.Sprintf("It waits for %s.", stragglers))
		} else if stragglers.Count() > 1 {
			sentences = append(sentences, fmt.Sprintf("It waits for %d: %s.", stragglers.Count(), stragglers))
		}
	}
	if e.MissedDeadline != nil {
		sentences = append(sentences, describeMiss(e.MissedDeadline)+".")
	}
	return sentences
}

// details are the fields that have no column, or too narrow a one. Some may be empty.
func details(e inventory.Entry) []field {
	fields := []field{
		{"names", strings.Join(e.Names, ", ")}, {"issuer", cmp.Or(e.Issuer, e.SignedBy)}, {"serial", e.Serial}, {"key", e.Key}, {"secret", e.Secret},
	}
	for _, root := range e.Roots {
		fields = append(fields, field{"root", fmt.Sprintf("%.12s, %s, ends %s", root.Fingerprint, root.State, stamp(root.NotAfter.Time))})
	}
	return append(fields, field{"read by", joinRefs(e.Readers, ", ")})
}

func describeMiss(m *inventory.MissedDeadline) string {
	if m == nil {
		return ""
	}
	return progress.Miss{Step: m.Step, Root: m.Root, At: m.At, LeftBehind: rotation.Stragglers(m.LeftBehind)}.Message()
}

// label leaves the kind out for a Certificate, which most entries are.
func label(e inventory.Entry) string {
	if e.Kind == cmapi.CertificateKind {
		return e.Namespace + "/" + e.Name
	}
	return e.String()
}

// shortKinds are as kubectl takes them, but for "webhook".
var shortKinds = map[string]string{
	string(target.Validating): "webhook", string(target.Mutating): "webhook", string(target.CRD): "crd", string(target.ConfigMap): "cm",
	string(workload.Deployment): "deploy", string(workload.StatefulSet): "sts", string(workload.DaemonSet): "ds", "Ingress": "ing",
}

// shortName is for a reader in a narrow column.
func shortName(ref objectref.Ref) string {
	return cmp.Or(shortKinds[ref.Kind], strings.ToLower(ref.Kind)) + "/" + ref.Name
}

// distance gives "3d" for a time ahead, and "3d ago" for one that has passed.
func distance(t, now time.Time) string {
	switch {
	case t.IsZero():
		return none
	case t.After(now):
		return duration.HumanDuration(t.Sub(now))
	default:
		return duration.HumanDuration(now.Sub(t)) + " ago"
	}
}

func fromNow(t, now time.Time) string {
	if t.After(now) {
		return "in " + distance(t, now)
	}
	return distance(t, now)
}
