package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/phrase"
	"github.com/certlet/certlet/internal/safetext"
)

// The columns that are padded. The readers take the rest of the line.
const (
	nameColumn = iota
	stateColumn
	endsColumn
	renewsColumn
	originColumn
	columns
)

const (
	gutter = "  "
	// minReadersWidth fits the column's heading, and a count of readers.
	minReadersWidth = 9
)

type cells [columns]string

// table has a blank line, a heading, and the issuers or the certificates among rows.
func (p page) table(rows []row, issuers bool) []string {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.issuer != issuers })
	if len(rows) == 0 {
		return nil
	}
	heading := cells{"CERTIFICATE", "STATE", "ENDS", "RENEWS", "ISSUER"}
	if issuers {
		heading[nameColumn], heading[originColumn] = "ISSUER", "TYPE"
	}
	grid := make([]cells, len(rows))
	for i, r := range rows {
		grid[i] = p.cellsOf(r)
	}
	widths, readersWidth := p.widths(heading, grid)

	lines := []string{"", p.line(heading, widths, "READ BY")}
	for i, r := range rows {
		// A name is what a person types next, so a long one gets a line to itself.
		if name := grid[i][nameColumn]; safetext.Width(name) > widths[nameColumn] {
			lines, grid[i][nameColumn] = append(lines, p.paragraph("", name, 1)...), ""
		}
		lines = append(lines, p.line(grid[i], widths, readersCell(r.Readers, readersWidth)))
		for _, note := range notes(*r.Entry, p.now) {
			lines = append(lines, p.paragraph(indent, note, p.noteHeight)...)
		}
		if p.All {
			for _, d := range details(*r.Entry) {
				label := fmt.Sprintf("%s%-9s", indent, d.label+":")
				text := p.paragraph(strings.Repeat(" ", len(label)), d.text, p.noteHeight)
				if len(text) > 0 {
					text[0] = label + text[0][len(label):]
				}
				lines = append(lines, text...)
			}
		}
	}
	return lines
}

func (p page) cellsOf(r row) cells {
	origin := r.Type
	if !r.issuer {
		origin = r.Issuer[strings.LastIndex(r.Issuer, "/")+1:]
		if strings.HasPrefix(r.Issuer, "arn:") {
			origin = "ACM"
		}
	}
	return cells{
		safetext.Terminal(label(*r.Entry)), string(r.State), distance(r.ChainEnds, p.now), distance(r.Renews, p.now),
		safetext.Terminal(cmp.Or(origin, none)),
	}
}

// widths gives the names what the other columns can spare, and the readers what is then left.
func (p page) widths(heading cells, grid []cells) (widths [columns]int, readersWidth int) {
	left := p.Width - columns*len(gutter)
	for column := stateColumn; column < columns; column++ {
		widths[column] = len(heading[column])
		for _, row := range grid {
			widths[column] = max(widths[column], safetext.Width(row[column]))
		}
		if column == originColumn {
			widths[column] = min(widths[column], p.Width/7)
		}
		left -= widths[column]
	}
	widths[nameColumn] = len(heading[nameColumn])
	for _, row := range grid {
		if width := safetext.Width(row[nameColumn]); width <= left-minReadersWidth {
			widths[nameColumn] = max(widths[nameColumn], width)
		}
	}
	return widths, left - widths[nameColumn]
}

func (p page) line(row cells, widths [columns]int, last string) string {
	var out strings.Builder
	for column, text := range row {
		text = safetext.Clip(text, widths[column])
		padding := strings.Repeat(" ", widths[column]-safetext.Width(text))
		if state := inventory.State(text); p.Colour && column == stateColumn && state.NeedsAttention() {
			text = "\x1b[31m" + text + "\x1b[0m"
		}
		out.WriteString(text + padding + gutter)
	}
	return out.String() + last
}

// readersCell names as many readers as fit, and counts the others.
func readersCell(readers []objectref.Ref, width int) string {
	if len(readers) == 0 {
		return none
	}
	cell, named := phrase.Count(len(readers), "object"), ""
	if len(cell) > width {
		cell = fmt.Sprint(len(readers))
	}
	for i, reader := range readers {
		named += safetext.Terminal(shortName(reader))
		candidate := named
		if more := len(readers) - i - 1; more > 0 {
			candidate += fmt.Sprintf(" +%d", more)
		}
		if safetext.Width(candidate) > width {
			break
		}
		cell, named = candidate, named+", "
	}
	return cell
}
