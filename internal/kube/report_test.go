package kube

import (
	"testing"
	"time"

	"github.com/certlet/certlet/internal/problem"
)

func TestWordingStandsForAWhile(t *testing.T) {
	var wordings Wordings[string]
	now := time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)
	first, second := &problem.Problem{Message: "first"}, &problem.Problem{Message: "second"}
	if wordings.Steady("a", first, now) != first {
		t.Error("the first wording was not taken")
	}
	if wordings.Steady("a", second, now.Add(wordingLife-time.Second)) != first {
		t.Error("the wording changed early")
	}
	if wordings.Steady("b", second, now) != second {
		t.Error("one key got another's wording")
	}
	if wordings.Steady("a", second, now.Add(wordingLife)) != second {
		t.Error("the wording never changes")
	}
}
