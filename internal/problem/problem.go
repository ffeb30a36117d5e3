// Package problem is the error type for faults that users are told of, in a
// condition or an Event.
package problem

import (
	"errors"
	"fmt"
	"strings"
)

// Problem is a fault that a user can fix. Its message says what was found, what was
// wanted and what to do. As an error it means that retrying does not help until
// something changes. Its reason and message also carry other text to a condition or an
// Event.
type Problem struct {
	Reason  string
	Message string
}

func (p *Problem) Error() string { return p.Message }

// maxMessage keeps a message that quotes user input fit for a status or Event.
const maxMessage = 1000

// New returns a Problem with a formatted message.
func New(reason, format string, args ...any) *Problem {
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessage {
		// The fix comes last, so it is the middle that goes.
		message = strings.ToValidUTF8(message[:maxMessage/2]+" ... "+message[len(message)-maxMessage/2:], "")
	}
	return &Problem{Reason: reason, Message: message}
}

// From returns the Problem in err, or nil.
func From(err error) *Problem {
	found, _ := errors.AsType[*Problem](err)
	return found
}
