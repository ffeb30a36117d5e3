package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// A row is a figure with its medians. theirs is nil if the peer has none.
type row struct {
	figure
	ours   sample
	theirs *sample
}

// compare leaves out what was not measured of certlet.
func compare(figures []figure, ours, theirs samples) (rows []row) {
	for _, f := range figures {
		if len(ours[f.id]) == 0 {
			continue
		}
		r := row{figure: f, ours: median(ours[f.id])}
		if len(theirs[f.id]) > 0 {
			r.theirs = new(median(theirs[f.id]))
		}
		rows = append(rows, r)
	}
	return rows
}

func (r row) ratio() string {
	if r.theirs == nil || r.ours.value == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f×", r.theirs.value/r.ours.value)
}

func (r row) verdict() string {
	word := map[bool]string{true: "met", false: "**missed**"}
	switch {
	case r.limit != nil:
		return fmt.Sprintf("at most %s%s: %s", number(*r.limit), r.unit, word[r.ours.value <= *r.limit])
	case r.factor > 0 && r.theirs != nil:
		return fmt.Sprintf("ratio of %s×: %s", number(r.factor), word[r.theirs.value >= r.factor*r.ours.value])
	default:
		return ""
	}
}

// table is Markdown, as docs/reference/performance.md has it.
func table(rows []row, peer string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "| Work | certlet | %s | Ratio | Target |\n|---|--:|--:|--:|---|\n", peer)
	for _, r := range rows {
		theirs := ""
		if r.theirs != nil {
			theirs = r.theirs.String() + r.unit
		}
		fmt.Fprintf(&text, "| %s | %s%s | %s | %s | %s |\n", r.title, r.ours, r.unit, theirs, r.ratio(), r.verdict())
	}
	return text.String()
}

// chart draws a pair of bars for each headline figure, each pair to its own
// scale. It has its own background, so that it reads on a dark page too.
func chart(rows []row) string {
	const width, pairHeight, margin, barsStart, longestBar = 720, 72, 16, 112, 500
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.charted || r.theirs == nil })
	height := len(rows)*pairHeight + margin

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#1f2328">`+"\n", width, height)
	svg.WriteString("<title>certlet beside cert-manager; shorter is better</title>\n")
	svg.WriteString(`<rect width="100%" height="100%" rx="6" fill="#ffffff"/>` + "\n")
	for i, r := range rows {
		top := margin + i*pairHeight
		fmt.Fprintf(&svg, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", margin, top+12, html.EscapeString(r.title))
		bar := func(y int, name, colour string, s sample) {
			length := int(longestBar * s.value / max(r.ours.value, r.theirs.value))
			fmt.Fprintf(&svg, `<text x="%d" y="%d">%s</text>`, margin, y+12, name)
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="15" fill="%s"/>`, barsStart, y, length, colour)
			fmt.Fprintf(&svg, `<text x="%d" y="%d">%s%s</text>`+"\n", barsStart+length+6, y+12, s, r.unit)
		}
		bar(top+20, "certlet", "#0969da", r.ours)
		bar(top+39, "cert-manager", "#afb8c1", *r.theirs)
	}
	svg.WriteString("</svg>\n")
	return svg.String()
}
