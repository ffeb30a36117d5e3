package inventory

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/progress"
)

const (
	// maxNotice is how long before its end a chain that nothing renews in time is Expiring. A
	// short-lived one is Expiring for only the last third of its certificate's life.
	maxNotice = 30 * 24 * time.Hour
	// maxGrace is how long a renewal may take before it is Overdue. A short-lived certificate gets
	// only half of the time from its renewal to its end.
	maxGrace = time.Hour
)

// finding is one reason for a state.
type finding struct {
	state   State
	message string
}

// unready takes the fields of a Ready condition, which are empty if there is none.
func unready(status, reason, message string) []finding {
	switch metav1.ConditionStatus(status) {
	case metav1.ConditionTrue:
		return nil
	case "":
		return []finding{{Unready, "No controller has reported on it"}}
	default:
		return []finding{{Unready, cmp.Or(message, reason)}}
	}
}

// judge gives e the most urgent state among what was found, its rotation and its dates.
func (b builder) judge(e Entry, shown progress.Status, found []finding) Entry {
	if m := shown.Missed; m != nil {
		e.MissedDeadline = &MissedDeadline{Step: m.Step, Root: m.Root, At: m.At, LeftBehind: Stragglers(m.LeftBehind)}
	}
	if w := shown.Waiting; w != nil {
		step := b.judgeStep(*w)
		e.Rotation = &Rotation{Step: w.Step, Root: w.Root, Deadline: w.Deadline, Limit: w.Limit, WaitsFor: Stragglers(w.For), Stuck: step.state == Stuck}
		found = append(found, step)
	}
	found = append(found, b.judgeDates(e)...)
	if len(found) == 0 {
		e.State = OK
		return e
	}
	slices.SortStableFunc(found, func(a, b finding) int { return a.state.Rank() - b.state.Rank() })
	e.State, e.Message = found[0].state, sentence(found[0].message)
	// A date says what is wrong, and a controller's condition says why.
	if e.State == Expired || e.State == Overdue {
		if i := slices.IndexFunc(found, func(f finding) bool { return f.state == Unready || f.state == Failing || f.state == Renewing }); i >= 0 {
			e.Message += " " + sentence(found[i].message)
		}
	}
	return e
}

func (b builder) judgeStep(w progress.Wait) finding {
	switch {
	case b.Controller.State == lease.Stopped:
		return finding{Stuck, "The rotation cannot go on while certlet is not running"}
	case w.Overdue(b.now):
		return finding{Stuck, "The step's deadline has passed, so no controller is acting on it"}
	case w.Stuck:
		return finding{Stuck, "The step has stopped making progress. Run `certlet doctor` to see why"}
	default:
		return finding{state: Rotating}
	}
}

func (b builder) judgeDates(e Entry) []finding {
	if e.ChainEnds.IsZero() {
		return nil
	}
	what, end := "The certificate", e.ChainEnds.Format(time.RFC3339)
	if e.ChainEnds.Before(e.NotAfter) {
		what = "A CA in its chain"
	}
	notice := maxNotice
	if !e.NotBefore.IsZero() {
		notice = min(notice, e.NotAfter.Sub(e.NotBefore)/3)
	}
	renewsInTime := !e.Renews.IsZero() && e.Renews.Before(e.ChainEnds)
	switch {
	case !b.now.Before(e.ChainEnds):
		return []finding{{Expired, what + " expired at " + end}}
	case !renewsInTime && e.ChainEnds.Sub(b.now) < notice:
		return []finding{{Expiring, what + " expires at " + end}}
	case !renewsInTime || b.now.Before(e.Renews) || e.Rotation != nil: // a rotation holds a renewal back, and has its own deadline
		return nil
	case b.now.Sub(e.Renews) > min(maxGrace, e.ChainEnds.Sub(e.Renews)/2):
		return []finding{{Overdue, "Its renewal was due at " + e.Renews.Format(time.RFC3339)}}
	default:
		return []finding{{state: Renewing}}
	}
}

// sentence ends a message with one full stop. Controllers differ in that.
func sentence(message string) string {
	if message == "" {
		return ""
	}
	return strings.TrimSuffix(message, ".") + "."
}
