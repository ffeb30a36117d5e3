package progress

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/certlet/certlet/internal/rotation"
)

// This file has the messages of the two conditions, each beside the pattern that reads it back.
// A command may be older or newer than the controller, so a message that does not match is no error.

const stuckPhrase = "is stuck, and "

var (
	rootPattern = regexp.MustCompile(`\b[Rr]oot ([0-9a-f]+)\b`)
	waitPattern = regexp.MustCompile(`(?s)\. The step (` + stuckPhrase + `)?waits until (\S+), when ([^.]+)(?:\. It waits for (.+))?$`)
	missPattern = regexp.MustCompile(`(?s)^At (\S+) the \w+ step of root \S+ went on without (.+)$`)
	morePattern = regexp.MustCompile(`(?s)^(.+) and (\d+) more$`)
)

// Message is that of the condition Rotating.
func (w Wait) Message() string {
	message, stuck := w.Step.Describe(w.Root), ""
	if w.Deadline.IsZero() {
		return message
	}
	if w.Stuck {
		stuck = stuckPhrase
	}
	message += fmt.Sprintf(". The step %swaits until %s, when %s", stuck, formatTime(w.Deadline), w.Limit)
	if w.For.Count() > 0 {
		message += ". It waits for " + w.For.String()
	}
	return message
}

func parseWait(reason, message string) *Wait {
	w := &Wait{Step: rotation.Step(reason), Root: parseRoot(message)}
	if match := waitPattern.FindStringSubmatch(message); match != nil {
		w.Stuck, w.Deadline, w.Limit, w.For = match[1] != "", parseTime(match[2]), rotation.Limit(match[3]), parseStragglers(match[4])
	}
	return w
}

// Message is that of the condition DeadlineMissed.
func (m Miss) Message() string {
	return fmt.Sprintf("At %s the %s step of root %s went on without %s", formatTime(m.At), m.Step, m.Root, m.LeftBehind)
}

func parseMiss(reason, message string) *Miss {
	m := &Miss{Step: rotation.Step(reason), Root: parseRoot(message)}
	if match := missPattern.FindStringSubmatch(message); match != nil {
		m.At, m.LeftBehind = parseTime(match[1]), parseStragglers(match[2])
	}
	return m
}

func parseRoot(message string) string {
	if match := rootPattern.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return ""
}

func parseStragglers(list string) (s rotation.Stragglers) {
	if match := morePattern.FindStringSubmatch(list); match != nil {
		if more, err := strconv.ParseInt(match[2], 10, 32); err == nil {
			list, s.More = match[1], int(more)
		}
	}
	if list != "" {
		s.Names = strings.Split(list, rotation.NameSeparator)
	}
	return s
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// parseTime returns the zero time for anything that formatTime has not written.
func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}
