package doctor

import (
	"fmt"
)

// This file reports the reads that failed.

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

func unchecked(gaps []Gap) []Finding {
	var findings []Finding
	for _, gap := range gaps {
		findings = append(findings, gap.finding())
	}
	return findings
}

func unlisted(gaps map[string]Gap) []Result {
	var results []Result
	for kind, gap := range gaps {
		results = append(results, newResult(kind, "", "", gap.finding()))
	}
	return results
}

// notesOf is for checks that take a right which doctor is meant to do without, such as a trial's right to write.
func notesOf(gaps []Gap) []string {
	var notes []string
	for _, gap := range gaps {
		f := gap.finding()
		notes = append(notes, f.Cause+" "+f.Fix)
	}
	return distinct(notes)
}
