package progress

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/rotation"
)

// Tenants choose the stragglers' names, so no name may change how the rest of a message is read.
func FuzzMessageIsReadBack(f *testing.F) {
	f.Add(uint8(0), false, uint32(0), "", uint16(0))
	f.Add(uint8(1), true, uint32(1935835200), "a/b.c a/d", uint16(12))
	f.Add(uint8(14), false, uint32(1<<32-1), "root 3f and 7 more; . The step waits", uint16(0))
	steps := []rotation.Step{rotation.Trust, rotation.Switch, rotation.Retire}
	limits := []rotation.Limit{rotation.ByOverlap, rotation.ByLoadTime, rotation.ByDeadline, rotation.ByOldChain, rotation.ByPace}
	f.Fuzz(func(t *testing.T, choice uint8, stuck bool, seconds uint32, names string, more uint16) {
		var stragglers rotation.Stragglers
		for name := range strings.FieldsSeq(names) { // an object's name has no space
			stragglers = rotation.Stragglers{Names: append(stragglers.Names, "Secret/"+name), More: int(more)}
		}
		step, root, at := steps[int(choice)%len(steps)], "3f2a9c1b7d40", time.Unix(int64(seconds), 0).UTC()

		wait := Wait{Step: step, Root: root, Deadline: at, Limit: limits[int(choice)%len(limits)], For: stragglers, Stuck: stuck}
		if got := parseWait(string(step), wait.Message()); !reflect.DeepEqual(*got, wait) {
			t.Errorf("%q is read as %+v", wait.Message(), got)
		}
		miss := Miss{Step: step, Root: root, At: at, LeftBehind: stragglers}
		if got := parseMiss(string(step), miss.Message()); stragglers.Count() > 0 && !reflect.DeepEqual(*got, miss) {
			t.Errorf("%q is read as %+v", miss.Message(), got)
		}
	})
}

// A message may be another release's. What is read from it is in it.
func FuzzForeignMessage(f *testing.F) {
	f.Add("Root 3f2a is published. The step is stuck, and waits until soon, when it likes. It waits for a; b and 99999999999 more")
	f.Add("At 2031-05-06T12:00:00Z the Trust step of root 3f2a went on without Secret/a/b and 1 more")
	f.Fuzz(func(t *testing.T, message string) {
		wait, miss := parseWait("Trust", message), parseMiss("Trust", message)
		for _, part := range []string{wait.Root, string(wait.Limit), strings.Join(wait.For.Names, rotation.NameSeparator), strings.Join(miss.LeftBehind.Names, rotation.NameSeparator)} {
			if !strings.Contains(message, part) {
				t.Errorf("%q is read out of %q", part, message)
			}
		}
		if wait.For.Count() < len(wait.For.Names) || miss.LeftBehind.Count() < len(miss.LeftBehind.Names) {
			t.Errorf("%q gives fewer stragglers than it names", message)
		}
	})
}
