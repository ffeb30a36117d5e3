package await

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/safetext"
)

const (
	// manyJobs is the most that are shown one by one. More get a tally, and lines only for their faults.
	manyJobs   = 10
	tallyPause = 5 * time.Second
	// obstacleDelay keeps out a Certificate that cert-manager marks Ready a moment after it has issued.
	obstacleDelay = 2 * time.Second
	// margin is the room for the time at the start of an entry.
	margin = len(time.TimeOnly) + 2
)

// display only ever adds lines, so that a CI log reads like a terminal.
type display struct {
	out   io.Writer
	width int

	// shown has the missed deadlines and, among many jobs, the stuck steps that have had their
	// entry. The leaves of one CA share them.
	shown   seen
	tally   string
	tallied time.Time
}

// show prints what has changed since the last look.
func (d *display) show(jobs []*tracked, now time.Time) {
	many := len(jobs) > manyJobs
	for _, job := range jobs {
		prefix := ""
		if len(jobs) > 1 {
			prefix = strings.TrimPrefix(job.subject(), "Certificate ") + ": "
		}
		if m := job.missed; m != nil && d.shown.first(fmt.Sprint("missed", m.Step, m.Root, m.LeftBehind)) {
			d.entry(now, fmt.Sprintf("%sMissed: the %s step went on at its deadline", prefix, m.Step), d.listed("without ", m.LeftBehind)...)
		}
		headline, details, identity := d.entryOf(job.standing, now)
		fleeting := !job.ended() && job.obstacle != "" && now.Sub(job.obstacleSince) < obstacleDelay
		if headline == "" || identity == job.printed || fleeting {
			continue
		}
		job.printed = identity
		stuck := !job.ended() && job.waiting != nil && job.waiting.Stuck
		if !many || job.failure != "" || stuck && d.shown.first(fmt.Sprint("stuck", job.waiting.Step, job.waiting.For)) {
			d.entry(now, prefix+headline, details...)
		}
	}
	if many {
		d.showTally(jobs, now)
	}
}

// entryOf words a standing. identity changes only when the standing does, and not as time passes.
func (d *display) entryOf(s standing, now time.Time) (headline string, details []string, identity string) {
	switch w := s.waiting; {
	case s.failure != "":
		headline = "Failed: " + s.failure
	case s.outcome != "" && s.missed != nil:
		headline = "Ended: " + s.outcome
	case s.outcome != "":
		headline = "Done: " + s.outcome
	case s.obstacle != "":
		headline = "Blocked: " + s.obstacle
	case w != nil:
		return fmt.Sprintf(headlineOf(w.Step), w.Root), d.detailsOf(*w, now), w.Message()
	case (s.takenUp || s.underWay) && s.activity != awaitingController:
		headline = s.activity
	}
	return headline, nil, headline
}

func headlineOf(step rotation.Step) string {
	switch step {
	case rotation.Trust:
		return "Trust: root %s is published, and not yet in use"
	case rotation.Switch:
		return "Switch: certificates under root %s are being reissued"
	default:
		return "Retire: root %s is dropped once nothing needs it"
	}
}

func (d *display) detailsOf(w progress.Wait, now time.Time) []string {
	label, end := "waits for ", "deadline"
	if w.Stuck {
		label = "is stuck on "
	}
	if w.For.Count() == 0 {
		end = "ends"
	}
	details := d.listed(label, w.For)
	if w.Deadline.IsZero() || w.Provisional() {
		return details
	}
	left := duration.HumanDuration(max(w.Deadline.Sub(now).Round(time.Second), 0))
	return append(details, safetext.Wrap(fmt.Sprintf("%s in %s, when %s", end, left, w.Limit), d.width-margin)...)
}

// listed gives each straggler a line, the first of which begins with label if all have room beside it.
func (d *display) listed(label string, stragglers rotation.Stragglers) (lines []string) {
	names := stragglers.Names
	if stragglers.More > 0 {
		names = append(slices.Clip(names), fmt.Sprintf("and %d more", stragglers.More))
	}
	if d.width > 0 && slices.ContainsFunc(names, func(name string) bool { return margin+len(label)+len(name) > d.width }) {
		lines, label = []string{strings.TrimSpace(label)}, "  "
	}
	for _, name := range names {
		lines, label = append(lines, label+name), strings.Repeat(" ", len(label))
	}
	return lines
}

// stage is a job's place in a tally. Of two jobs of one Certificate, the lesser stage counts.
type stage int

const (
	failed stage = iota
	waiting
	inTrust
	inSwitch
	inRetire
	done
)

var stageNames = [...]string{"failed", "waiting", "in Trust", "in Switch", "in Retire", "done"}

func stageOf(s standing) stage {
	switch {
	case s.failure != "", s.outcome != "" && s.missed != nil:
		return failed
	case s.outcome != "":
		return done
	case s.waiting == nil:
		return waiting
	case s.waiting.Step == rotation.Trust:
		return inTrust
	case s.waiting.Step == rotation.Switch:
		return inSwitch
	default:
		return inRetire
	}
}

// showTally counts each Certificate once. One that is renewed together with its CA has two jobs.
func (d *display) showTally(jobs []*tracked, now time.Time) {
	stages, over := map[string]stage{}, true
	for _, job := range jobs {
		if earlier, known := stages[job.subject()]; !known || stageOf(job.standing) < earlier {
			stages[job.subject()] = stageOf(job.standing)
		}
		over = over && job.ended()
	}
	var counts [len(stageNames)]int
	for _, stage := range stages {
		counts[stage]++
	}
	var parts []string
	for stage, count := range counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, stageNames[stage]))
		}
	}
	if tally := "Certificates: " + strings.Join(parts, ", "); tally != d.tally && (over || now.Sub(d.tallied) >= tallyPause) {
		d.tally, d.tallied = tally, now
		d.entry(now, tally)
	}
}

// entry prints a headline after the time, and its details under it. It leaves a long name
// in one piece. An error is ignored: a closed terminal must not change the verdict.
func (d *display) entry(now time.Time, headline string, details ...string) {
	stamp := now.Format(time.TimeOnly)
	for _, line := range append(safetext.Wrap(safetext.Terminal(headline), d.width-margin), details...) {
		_, _ = fmt.Fprintf(d.out, "%-*s%s\n", margin, stamp, safetext.Terminal(line))
		stamp = ""
	}
}
