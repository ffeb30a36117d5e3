package kube

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
)

const (
	// warningGrace is how long a problem must last to be worth a Warning. Objects that are
	// applied together arrive in any order, so a reference between them can dangle
	// briefly.
	warningGrace = 3 * time.Second
	// warningRepeat is less than the hour for which the API server keeps an Event.
	warningRepeat = 45 * time.Minute
	// messageLife is how long the first message of a repeated failure is kept.
	messageLife = time.Minute
	// roomRecheck is how long a Warning is put off when too many wait to be sent.
	roomRecheck = 30 * time.Second
)

// warning is a problem that a pass has found with an object.
type warning struct {
	subject client.Object
	fault   *problem.Problem
}

// warnings says when each problem that lasts is next due an Event.
type warnings map[warningID]warningTime

type warningTime struct {
	due time.Time
	// sent tells that the next Event is a repeat.
	sent bool
}

type warningID struct {
	subject types.UID
	fault   problem.Problem
}

// alike reports whether the two differ in their messages at most.
func (id warningID) alike(other warningID) bool {
	return id.subject == other.subject && id.fault.Reason == other.fault.Reason
}

// stableMessages holds the message that each repeated failure is reported with.
type stableMessages map[failureID]stableMessage

// failureID tells failures apart without their messages.
type failureID struct {
	subject types.UID
	reason  string
	// index counts the pass's earlier failures of this subject and reason.
	index int
}

type stableMessage struct {
	fault *problem.Problem
	until time.Time
	// latest is the message that fault last stood in for.
	latest string
}

// Warn notes problems that obj has now, and ignores those that are nil. A problem
// that passes keep noting gets one Warning after a short grace, and another
// before that Event expires. If the pass fails, its messages are kept stable.
func (p *Pass[M]) Warn(obj client.Object, faults ...*problem.Problem) {
	for _, fault := range faults {
		if fault != nil {
			p.warnings = append(p.warnings, warning{obj, fault})
		}
	}
}

// StableMessage returns fault, or the Problem with that reason which the key had
// a short while ago. Use it for a message that quotes an error and goes into a
// status. Errors often differ in a port or a request ID, and each new message
// would be a status write, which brings on the next pass ahead of its backoff.
// A message that is held back gets a pass to show it when the first one's time is up.
func (p *Pass[M]) StableMessage(fault *problem.Problem) *problem.Problem {
	return p.stable("", fault)
}

func (p *Pass[M]) stable(subject types.UID, fault *problem.Problem) *problem.Problem {
	id := failureID{subject: subject, reason: fault.Reason}
	for p.stableMessages[id].fault != nil {
		id.index++
	}
	kept, known := p.state.stableMessages[id]
	if !known || !p.Now.Before(kept.until) {
		kept = stableMessage{fault: fault, until: p.Now.Add(messageLife)}
	}
	if kept.latest = fault.Message; kept.latest != kept.fault.Message {
		p.WakeAt(kept.until)
	}
	if p.stableMessages == nil {
		p.stableMessages = stableMessages{}
	}
	p.stableMessages[id] = kept
	return kept.fault
}

// latestMessage returns the message that fault stands in for, or else its own.
func (p *Pass[M]) latestMessage(fault *problem.Problem) string {
	for _, kept := range p.stableMessages {
		if kept.fault == fault {
			return kept.latest
		}
	}
	return fault.Message
}

// stabilizeWarnings keeps a failure whose message varies from giving an Event at each retry.
func (p *Pass[M]) stabilizeWarnings() {
	for i, w := range p.warnings {
		p.warnings[i].fault = p.stable(w.subject.GetUID(), w.fault)
	}
}

// sendWarnings records the Events that are due, and forgets the problems that the pass
// has not noted. A pass that failed may not have got to them all, so it forgets only those
// that it has a new message for.
func (p *Pass[M]) sendWarnings(failed bool) {
	if len(p.warnings) == 0 {
		p.state.warnings = nil
		return
	}
	if failed {
		p.stabilizeWarnings()
	}
	noted := map[warningID]warning{}
	var order []warningID
	for _, w := range p.warnings {
		id := warningID{w.subject.GetUID(), *w.fault}
		if _, repeated := noted[id]; !repeated {
			noted[id], order = w, append(order, id)
		}
	}
	unnoted := maps.Clone(p.state.warnings)
	maps.DeleteFunc(unnoted, func(id warningID, _ warningTime) bool { return noted[id].fault != nil })

	next := warnings{}
	for _, id := range order {
		when, known := p.state.warnings[id]
		if !known {
			when.due = unnoted.endOfGrace(id, p.Now)
		}
		next[id] = p.sendIfDue(noted[id], when)
		p.WakeAt(next[id].due)
	}
	for id, when := range unnoted {
		if failed && !slices.ContainsFunc(order, id.alike) {
			next[id] = when
		}
	}
	p.state.warnings = next
}

// endOfGrace is for a problem with a new message. It takes over the grace of one in ws that
// it replaces: otherwise a message that differs in each pass would never be sent, as when
// passes are too far apart for it to be kept stable.
func (ws warnings) endOfGrace(id warningID, now time.Time) time.Time {
	end := now.Add(warningGrace)
	for earlier, when := range ws {
		if earlier.alike(id) && !when.sent {
			end = schedule.Earliest(end, when.due)
		}
	}
	return end
}

func (p *Pass[M]) sendIfDue(w warning, when warningTime) warningTime {
	switch events := p.loop.cluster.Events; {
	case p.Now.Before(when.due):
		return when
	case !events.hasRoomForWarning(w.subject.GetNamespace()):
		return warningTime{due: p.Now.Add(roomRecheck), sent: when.sent}
	default:
		events.Warn(w.subject, w.fault)
		return warningTime{due: p.Now.Add(warningRepeat), sent: true}
	}
}
