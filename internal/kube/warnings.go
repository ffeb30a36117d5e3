package kube

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/problem"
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
)

// warning is a problem that a pass has found with an object.
type warning struct {
	subject client.Object
	fault   *problem.Problem
}

// warnings says when each problem that lasts is next due an Event.
type warnings map[warningID]time.Time

type warningID struct {
	subject types.UID
	fault   problem.Problem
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
func (p *Pass[M]) StableMessage(fault *problem.Problem) *problem.Problem {
	return p.stable(failureID{reason: fault.Reason}, fault)
}

func (p *Pass[M]) stable(id failureID, fault *problem.Problem) *problem.Problem {
	kept, known := p.state.stableMessages[id]
	if !known || !p.Now.Before(kept.until) {
		kept = stableMessage{fault, p.Now.Add(messageLife)}
	}
	if p.stableMessages == nil {
		p.stableMessages = stableMessages{}
	}
	p.stableMessages[id] = kept
	return kept.fault
}

// stabilizeWarnings keeps a failure whose message varies from looking new at
// each retry, in which case it would never outlast the grace.
func (p *Pass[M]) stabilizeWarnings() {
	counts := map[failureID]int{}
	for i, w := range p.warnings {
		first := failureID{subject: w.subject.GetUID(), reason: w.fault.Reason}
		p.warnings[i].fault = p.stable(failureID{first.subject, first.reason, counts[first]}, w.fault)
		counts[first]++
	}
}

// sendWarnings records the Events that are due, and forgets the problems that
// the pass has not noted.
func (p *Pass[M]) sendWarnings(failed bool) {
	if len(p.warnings) == 0 {
		p.state.warnings = nil
		return
	}
	if failed {
		p.stabilizeWarnings()
	}
	next := warnings{}
	for _, w := range p.warnings {
		id := warningID{w.subject.GetUID(), *w.fault}
		if _, repeated := next[id]; repeated {
			continue
		}
		due, known := p.state.warnings[id]
		if !known {
			due = p.Now.Add(warningGrace)
		} else if !p.Now.Before(due) {
			p.loop.cluster.Events.Warn(w.subject, w.fault)
			due = p.Now.Add(warningRepeat)
		}
		next[id] = due
		p.WakeAt(due)
	}
	p.state.warnings = next
}
