//go:build soak

package soak

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
)

// actions are what certlet must have logged, each as a line's msg, step and reason.
var actions = []string{
	"created root",
	"deleted CA",
	"exported",
	"issued CAChanged",
	"issued ManuallyTriggered",
	"issued Renewing",
	"restarted",
	"rotation Retire",
	"rotation Switch",
	"rotation Trust",
	"rotation Trust CASupplied",
	"rotation Trust HalfLife",
	"rotation Trust Requested",
	"signed",
	"signed PodRequested",
	"took up CA",
}

// wantEveryAction shows that no feature lay idle, and logs how much each did.
func wantEveryAction(t *testing.T, log string) {
	counts, errors := map[string]int{}, map[string]int{}
	for text := range strings.Lines(log) {
		var line struct{ Level, Msg, Step, Reason string }
		if json.Unmarshal([]byte(text), &line) != nil {
			continue // cut short by a kill
		}
		if line.Level == "ERROR" {
			errors[line.Msg]++
		}
		words := strings.Join(strings.Fields(line.Msg+" "+line.Step+" "+line.Reason), " ")
		for _, action := range actions {
			if strings.HasPrefix(words+" ", action+" ") {
				counts[action]++
			}
		}
	}
	for _, action := range actions {
		if t.Logf("%5d %s", counts[action], action); counts[action] == 0 {
			t.Errorf("certlet never logged %q", action)
		}
	}
	for _, msg := range slices.Sorted(maps.Keys(errors)) {
		t.Logf("%5d errors: %s", errors[msg], msg)
	}
}
