package render

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/safetext"
)

// unreadState marks the row of a gap. A file that is handed on has lost the command's stderr and exit code.
const unreadState = "unread"

const listSeparator = "; "

// field is one labelled value of an entry.
type field struct{ label, text string }

// CSV writes a header, and a row for each gap, issuer and certificate.
func CSV(w io.Writer, inv inventory.Inventory) error {
	var header []string
	for _, c := range csvFields(inventory.Entry{}) {
		header = append(header, c.label)
	}
	var gaps []inventory.Entry
	for _, gap := range inv.Unread {
		gaps = append(gaps, inventory.Entry{Ref: objectref.Ref{Kind: gap.Resource, Namespace: gap.Namespace}, State: unreadState, Message: gap.Error})
	}

	// The writer keeps its first error for Error.
	out := csv.NewWriter(w)
	_ = out.Write(header)
	record := make([]string, len(header))
	for _, entries := range [][]inventory.Entry{gaps, inv.Issuers, inv.Certificates} {
		for _, e := range entries {
			for i, c := range csvFields(e) {
				record[i] = safetext.Spreadsheet(c.text)
			}
			_ = out.Write(record)
		}
	}
	out.Flush()
	return out.Error()
}

// csvFields has the columns in their order. Scripts may count them, so a new one goes last.
func csvFields(e inventory.Entry) []field {
	var roots []string
	for _, root := range e.Roots {
		roots = append(roots, string(root.State)+" "+root.Fingerprint+" "+stamp(root.NotAfter.Time))
	}
	var step inventory.Rotation
	if e.Rotation != nil {
		step = *e.Rotation
	}
	isCA := ""
	if e.Fingerprint != "" || e.IsCA {
		isCA = strconv.FormatBool(e.IsCA)
	}
	return []field{
		{"kind", e.Kind}, {"namespace", e.Namespace}, {"name", e.Name}, {"type", e.Type},
		{"state", string(e.State)}, {"message", e.Message}, {"secret", e.Secret}, {"issuer", e.Issuer},
		{"names", strings.Join(e.Names, listSeparator)}, {"subject", e.Subject}, {"signedBy", e.SignedBy},
		{"serial", e.Serial}, {"fingerprint", e.Fingerprint}, {"key", e.Key}, {"isCA", isCA},
		{"notBefore", stamp(e.NotBefore)}, {"notAfter", stamp(e.NotAfter)}, {"chainEnds", stamp(e.ChainEnds)}, {"renews", stamp(e.Renews)},
		{"readers", joinRefs(e.Readers, listSeparator)}, {"roots", strings.Join(roots, listSeparator)},
		{"rotationStep", string(step.Step)}, {"rotationDeadline", stamp(step.Deadline)},
		{"rotationWaitsFor", rotation.Stragglers(step.WaitsFor).String()}, {"missedDeadline", describeMiss(e.MissedDeadline)},
	}
}

func joinRefs(refs []objectref.Ref, separator string) string {
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.String()
	}
	return strings.Join(names, separator)
}

// stamp is empty for the zero time.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
