// Package validate judges the specs of cert-manager's kinds before certlet acts on them.
// The admission policies cannot parse everything, and an object may be older than they
// are, so every pass validates again.
//
// A spec is refused if cert-manager's webhook would refuse it, if
// cert-manager's pki package would fail on it or drop one of its values, or if
// it passes a limit that keeps one tenant from stalling the controller.
//
// An error is one line of bounded length, and the same for the same spec, so
// it can be written to a condition as it is. It never holds a password.
package validate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxReported = 5   // problems spelled out in one error
	maxQuoted   = 100 // bytes of a user's value repeated in one problem
	nothing     = "nothing"
)

// report collects what is wrong with one spec.
type report struct {
	problems []string
	omitted  int
}

func (r *report) add(field, found, want string) {
	if len(r.problems) == maxReported {
		r.omitted++
		return
	}
	r.problems = append(r.problems, field+": found "+found+", want "+want)
}

func (r *report) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	message := strings.Join(r.problems, "; ")
	if r.omitted > 0 {
		message += fmt.Sprintf("; and %d more", r.omitted)
	}
	return errors.New(message)
}

// atMost reports a count above its limit.
func (r *report) atMost(field string, count, limit int, unit string) bool {
	if count > limit {
		r.add(field, fmt.Sprintf("%d %s", count, unit), fmt.Sprintf("at most %d", limit))
	}
	return count <= limit
}

// each reports the items of a list that are not what is wanted.
func (r *report) each(field string, items []string, valid func(string) bool, want string) {
	for i, item := range items {
		if !valid(item) {
			r.add(index(field, i), quote(item), want)
		}
	}
}

// oneOf reports a value that is not among the allowed ones. An optional field
// lists the empty string too.
func oneOf[S ~string](r *report, field string, value S, allowed ...S) bool {
	if slices.Contains(allowed, value) {
		return true
	}
	var names []string
	for _, name := range allowed {
		if name != "" {
			names = append(names, string(name))
		}
	}
	r.add(field, quote(value), strings.Join(names, " or "))
	return false
}

func index(field string, i int) string {
	return field + "[" + strconv.Itoa(i) + "]"
}

// quote makes a user's value safe and short enough to repeat.
func quote[S ~string](value S) string {
	switch {
	case value == "":
		return nothing
	case len(value) > maxQuoted:
		return strconv.Quote(strings.ToValidUTF8(string(value[:maxQuoted]), "")) + "..."
	default:
		return strconv.Quote(string(value))
	}
}

// cause gives a parser's complaint, which may repeat its input, on one line.
func cause(err error) string {
	const maxCause = 300
	text := err.Error()
	if len(text) > maxCause {
		text = text[:maxCause] + "..."
	}
	quoted := strconv.Quote(text)
	return " (" + strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`) + ")"
}
