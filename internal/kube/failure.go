package kube

import (
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/problem"
)

// RefusedWrite is a write that ended in an error.
type RefusedWrite struct {
	Object client.Object
	// Action completes "certlet cannot ... this object", as "delete" does.
	Action string
	Err    error
}

// WriteStatus is the Action of a write to the status.
const WriteStatus = "write the status of"

// Problem is how the refusal is reported.
func (w RefusedWrite) Problem() *problem.Problem {
	return problem.New("WriteFailed", "Cannot %s %s %q: %v. certlet keeps trying", w.Action, kindOf(w.Object), w.Object.GetName(), w.Err)
}

// warnOfFailure notes a problem for each part of the pass's error that the controller has
// not put into a Warning itself. So no failure shows only in the log, not even that of the
// status write that was to show another.
func (p *Pass[M]) warnOfFailure(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			p.warnOfFailure(part)
		}
		return
	}
	if IsRace(err) || p.hasWarnedOf(err) {
		return
	}
	subject, fault := p.loaded, problem.New("ReconcileFailed", "%v. certlet keeps trying", err)
	if i := slices.IndexFunc(p.writes.refused, func(w RefusedWrite) bool { return errors.Is(err, w.Err) }); i >= 0 {
		refused := p.writes.refused[i]
		if fault = refused.Problem(); subject == nil && refused.Object.GetUID() != "" {
			subject = refused.Object
		}
	}
	if subject != nil {
		p.Warn(subject, fault)
	}
}

// hasWarnedOf reports whether one of the pass's problems quotes err. Only its start is
// looked for, since a long message loses its middle.
func (p *Pass[M]) hasWarnedOf(err error) bool {
	const enough = 200
	text := err.Error()
	text = text[:min(len(text), enough)]
	return slices.ContainsFunc(p.warnings, func(w warning) bool {
		return strings.Contains(p.latestMessage(w.fault), text)
	})
}
