package surface

import (
	"regexp"
	"strings"
)

var (
	typeLine   = regexp.MustCompile(`^# TYPE (\S+) (\S+)`)
	sampleName = regexp.MustCompile(`^[\w:]+`)
	labelPair  = regexp.MustCompile(`(\w+)="((?:[^"\\]|\\.)*)"`)
)

// AddMetrics adds the names, types and label names on a /metrics page. It adds
// the values of the label "controller" too, which dashboards select by; those
// of the other labels come from the cluster.
func (f Facts) AddMetrics(page string) {
	for line := range strings.Lines(page) {
		if match := typeLine.FindStringSubmatch(line); match != nil {
			f.add("%s is a %s", match[1], match[2])
		}
		name := sampleName.FindString(line)
		if name == "" {
			continue
		}
		for _, pair := range labelPair.FindAllStringSubmatch(line, -1) {
			f.add("%s has the label %s", name, pair[1])
			if pair[1] == "controller" {
				// Not for each metric: some show a controller only after its first
				// pass, and one that answers a rare event may not have had any.
				f.add("a metric has %s", pair[0])
			}
		}
	}
}
