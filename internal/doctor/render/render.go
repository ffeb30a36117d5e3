// Package render prints a doctor report for people or for programs.
//
// Reports quote annotations, condition messages and certificate subjects, which anyone in the
// cluster may have written. Whatever a terminal could act on is printed as an escape.
package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/safetext"
)

// Style is how text is printed. The zero value is plain.
type Style struct {
	Colour bool
	// Empty is the line printed for a report with no results.
	Empty string
}

// statusWidth fits the longest status.
const statusWidth = len(doctor.Unchecked)

// Text writes one line for each result, with the cause and the fix of each finding under it, and
// then the notes and a count.
func Text(w io.Writer, report doctor.Report, style Style) error {
	var out strings.Builder
	indent := strings.Repeat(" ", statusWidth+2)
	for _, r := range report.Results {
		padding := strings.Repeat(" ", statusWidth-len(r.Status))
		fmt.Fprintf(&out, "%s%s  %s: %s", style.paint(r.Status, string(r.Status)), padding, safetext.Terminal(title(r)), safetext.Terminal(r.Summary))
		for _, f := range r.Findings {
			// The summary has already named a lone finding.
			if len(r.Findings) > 1 {
				fmt.Fprintf(&out, "\n%s%s", indent, style.paint(f.Status, string(f.Reason)))
			}
			fmt.Fprintf(&out, "%s\n%s  cause: %s\n%s  fix:   %s", safetext.Terminal(scope(f)), indent, safetext.Terminal(f.Cause), indent, safetext.Terminal(f.Fix))
		}
		out.WriteString("\n")
	}
	if len(report.Results) == 0 {
		fmt.Fprintln(&out, style.Empty)
	} else {
		fmt.Fprintf(&out, "\n%s\n", style.tally(report))
	}
	for _, note := range report.Notes {
		fmt.Fprintf(&out, "Note: %s\n", safetext.Terminal(note))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func title(r doctor.Result) string {
	switch {
	case r.Name == "":
		return "every " + r.Kind
	case r.Namespace == "":
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// scope names the first webhook only: some configurations have dozens, and JSON lists them all.
func scope(f doctor.Finding) string {
	switch len(f.Webhooks) {
	case 0:
		return ""
	case 1:
		return " in " + f.Webhooks[0]
	}
	return fmt.Sprintf(" in %s and %d more", f.Webhooks[0], len(f.Webhooks)-1)
}

func (s Style) tally(report doctor.Report) string {
	counts := map[doctor.Status]int{}
	for _, r := range report.Results {
		counts[r.Status]++
	}
	var parts []string
	for _, status := range slices.Backward(doctor.Statuses()) {
		if counts[status] > 0 {
			parts = append(parts, s.paint(status, fmt.Sprintf("%d %s", counts[status], status)))
		}
	}
	return strings.Join(parts, ", ")
}

func (s Style) paint(status doctor.Status, text string) string {
	if !s.Colour {
		return text
	}
	colour := map[doctor.Status]int{doctor.Failing: 31, doctor.Healthy: 32, doctor.Warning: 33, doctor.Unchecked: 35}[status]
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, text)
}

// JSON writes the report as one indented object.
func JSON(w io.Writer, report doctor.Report) error { return safetext.JSON(w, report) }
