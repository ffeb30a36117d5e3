package signer

import (
	"errors"
	"time"

	"github.com/certlet/certlet/internal/problem"
)

// Class says how a caller should handle an error from Resolve or Sign.
type Class int

const (
	// Transient is a fault of the moment, such as an API server that does not
	// answer. The same call is tried again, with backoff.
	Transient Class = iota
	// Pending waits for something else to change, such as a missing issuer. The
	// error has a Problem that says what.
	Pending
	// Permanent is a fault in the request itself, and no retry can get it signed. The
	// error has a Problem that says why.
	Permanent
)

// Recheck is how often to try again while an error is Pending with no time of its own.
// Changes in the cluster queue a pass anyway, but no watch event marks the moment when a
// CA's notBefore passes.
const Recheck = time.Minute

// ReasonInvalidRequest is the reason of the Permanent error for a malformed request.
const ReasonInvalidRequest = "InvalidRequest"

type classified struct {
	class   Class
	fault   *problem.Problem
	cause   error
	retryAt time.Time
}

func (e *classified) Error() string { return e.fault.Message }

func (e *classified) Unwrap() []error {
	if e.cause == nil {
		return []error{e.fault}
	}
	return []error{e.fault, e.cause}
}

// Permanentf returns a Permanent error.
func Permanentf(reason, format string, args ...any) error {
	return &classified{class: Permanent, fault: problem.New(reason, format, args...)}
}

// PendingUntil returns a Pending error that is worth another try at retryAt.
func PendingUntil(retryAt time.Time, fault *problem.Problem) error {
	return &classified{class: Pending, fault: fault, retryAt: retryAt}
}

// Classify returns the class of an error that is not nil. A plain Problem is
// Pending, and anything else Transient.
func Classify(err error) Class {
	if known, ok := errors.AsType[*classified](err); ok {
		return known.class
	}
	if problem.From(err) != nil {
		return Pending
	}
	return Transient
}

// RetryAt returns the time that PendingUntil was given, and zero for any other error.
func RetryAt(err error) time.Time {
	if known, ok := errors.AsType[*classified](err); ok {
		return known.retryAt
	}
	return time.Time{}
}
