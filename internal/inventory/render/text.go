// Package render prints an inventory for a person, or as CSV.
//
// Names and messages are the tenants' choice, so all text goes through package safetext.
package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/safetext"
)

const (
	// minWidth and screenHeight are those of a terminal of 80 by 24, less a line for the prompt.
	minWidth, screenHeight = 80, 23
	// firstIssuers get a place on the screen even if they are healthy.
	firstIssuers = 3
	// A note is cut to shortNote lines if the screen is full, and otherwise to longNote.
	shortNote, longNote = 2, 6
	indent              = "  "
)

// Style is how text is printed. The zero value is one plain screen of 80 columns.
type Style struct {
	// All prints every entry with all its details, and cuts no note short.
	All    bool
	Colour bool
	// Width is the terminal's.
	Width int
}

// row is an entry, and whether it belongs in the table of issuers.
type row struct {
	*inventory.Entry
	issuer bool
}

// page lays out one inventory.
type page struct {
	Style
	now        time.Time
	noteHeight int
}

// Text writes the most urgent entries first, and among equals those that end soonest. Unless
// style.All is set, it stops at the end of the screen and counts the rest.
func Text(w io.Writer, inv inventory.Inventory, style Style) error {
	style.Width = max(style.Width, minWidth)
	p := page{style, inv.Time, longNote}
	var head []string
	for _, sentence := range summary(inv) {
		head = append(head, p.paragraph("", sentence, shortNote)...)
	}
	for _, sentence := range Gaps(inv) {
		// Every resource is named. The longest list takes five lines.
		head = append(head, p.paragraph("", sentence, longNote)...)
	}

	rows := byUrgency(inv)
	shown := len(rows)
	if height := screenHeight - len(head); !style.All && (shown > height || len(p.body(rows, shown)) > height) {
		p.noteHeight = shortNote
		rows, shown = p.fit(rows, height)
	}
	_, err := io.WriteString(w, strings.Join(append(head, p.body(rows, shown)...), "\n")+"\n")
	return err
}

func byUrgency(inv inventory.Inventory) []row {
	rows := make([]row, 0, len(inv.Issuers)+len(inv.Certificates))
	for i := range inv.Issuers {
		rows = append(rows, row{&inv.Issuers[i], true})
	}
	for i := range inv.Certificates {
		rows = append(rows, row{&inv.Certificates[i], false})
	}
	never := time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(a.State.Rank()-b.State.Rank(), cmp.Or(a.ChainEnds, never).Compare(cmp.Or(b.ChainEnds, never)))
	})
	return rows
}

// fit orders the rows by their claim to the screen, and says how many of them fit. The first few
// issuers come ahead, as long as they take at most half of it: a rotation or a CA's end concerns
// every certificate below, and would otherwise be hidden by them.
func (p page) fit(rows []row, height int) (_ []row, shown int) {
	var ahead, rest []row
	room := firstIssuers
	for _, r := range rows {
		if r.issuer && room > 0 {
			if room--; len(ahead) == 0 || len(p.table(append(ahead, r), true)) <= height/2 {
				ahead = append(ahead, r)
				continue
			}
			room = 0
		}
		rest = append(rest, r)
	}
	rows = slices.Concat(ahead, rest)
	// The count of the rest takes lines too, so all may fit where all but one do not.
	for shown = min(len(rows), height); shown > 0 && len(p.body(rows, shown)) > height; {
		shown--
	}
	return rows, shown
}

// body has the tables of the first rows, and the count of the others.
func (p page) body(rows []row, shown int) []string {
	lines := slices.Concat(p.table(rows[:shown], true), p.table(rows[:shown], false))
	if shown == len(rows) {
		return lines
	}
	counts := map[inventory.State]int{}
	for _, r := range rows[shown:] {
		counts[r.State]++
	}
	var parts []string
	for _, state := range inventory.States {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	rest := "Not shown: " + strings.Join(parts, ", ") + ". See all with --all, -o csv or -o json."
	return slices.Concat(lines, []string{""}, safetext.Wrap(rest, p.Width))
}

// paragraph wraps untrusted text. Unless all is asked for, it cuts the text to a height.
func (p page) paragraph(prefix, text string, height int) []string {
	width := p.Width - len(prefix)
	lines := safetext.Wrap(safetext.Terminal(text), width)
	if !p.All && len(lines) > height {
		lines = append(lines[:height-1], lines[height-1]+" "+lines[height])
	}
	for i, line := range lines {
		if !p.All {
			line = safetext.Clip(line, width)
		}
		lines[i] = prefix + line
	}
	return lines
}
