// Package render prints a doctor report for people.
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
	"github.com/certlet/certlet/internal/phrase"
	"github.com/certlet/certlet/internal/safetext"
)

// Style is how text is printed. The zero value is plain.
type Style struct {
	Colour bool
	// Width is the terminal's. With zero no line is wrapped, which suits grep.
	Width int
	// Empty is the line printed for a report with no results.
	Empty string
}

const (
	// labelWidth fits the longest status, and two spaces.
	labelWidth = len(doctor.Unchecked) + 2
	// mostOthers keeps a cause on one screen when a thousand Certificates share it.
	mostOthers = 8
)

// Text writes a line for each healthy result and a paragraph for each cause, and then the notes
// and a count of the results.
func Text(w io.Writer, report doctor.Report, style Style) error {
	p := page{Style: style}
	for _, r := range report.Results {
		if r.Status == doctor.Healthy {
			p.heading(r.Status, r.Object().String()+": "+r.Summary)
		}
	}
	for _, cause := range report.Causes() {
		p.endParagraph()
		p.cause(cause)
	}
	p.endParagraph()
	for _, note := range report.Notes {
		p.field("Note:", safetext.Wrap, note)
		p.endParagraph()
	}
	if len(report.Results) > 0 {
		p.out.WriteString(style.tally(report) + "\n")
	} else {
		p.sentence(style.Empty)
	}
	if checked := report.Checked.String(); checked != "" {
		p.sentence("Also checked: " + checked + ".")
	}
	_, err := io.WriteString(w, p.out.String())
	return err
}

// page is text in two columns: a label, and what it introduces.
type page struct {
	Style
	out strings.Builder
}

func (p *page) cause(c doctor.Cause) {
	p.heading(c.Status, headline(c.Lead))
	p.field("  cause:", safetext.Wrap, c.Lead.Cause)
	label := "  also:"
	for _, other := range c.Others[:min(len(c.Others), mostOthers)] {
		p.field(label, safetext.Wrap, headline(other))
		label = ""
	}
	if rest := len(c.Others) - mostOthers; rest > 0 {
		p.field("", safetext.Wrap, fmt.Sprintf("and %d more, which -o json lists", rest))
	}
	p.field("  fix:", wrapFix, c.Lead.Fix)
}

func (p *page) heading(status doctor.Status, text string) {
	p.columns(p.paint(status, string(status)), len(status), safetext.Wrap(safetext.Terminal(text), p.Width-labelWidth))
}

func (p *page) field(label string, wrap func(string, int) []string, text string) {
	p.columns(label, len(label), wrap(safetext.Terminal(text), p.Width-labelWidth))
}

// columns takes the label's width apart from the label, which may be painted.
func (p *page) columns(label string, width int, lines []string) {
	p.out.WriteString(label + strings.Repeat(" ", labelWidth-width) + strings.Join(lines, "\n"+strings.Repeat(" ", labelWidth)) + "\n")
}

func (p *page) sentence(text string) {
	p.out.WriteString(strings.Join(safetext.Wrap(safetext.Terminal(text), p.Width), "\n") + "\n")
}

func (p *page) endParagraph() {
	if text := p.out.String(); text != "" && !strings.HasSuffix(text, "\n\n") {
		p.out.WriteString("\n")
	}
}

func headline(s doctor.Symptom) string {
	return fmt.Sprintf("%s: %s%s%s", s.Object, s.Reason, firstOf(" in ", s.Webhooks), firstOf(" for ", s.Mounts))
}

// firstOf names one item only: some configurations have dozens of webhooks, and JSON lists them all.
func firstOf(preposition string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return preposition + phrase.List(items, 1)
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
