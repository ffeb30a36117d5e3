package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

// Journal is what the Program has said, oldest first. A test may empty it.
type Journal struct {
	Events []Event
	Log    []Line
}

// Event is a Kubernetes Event.
type Event struct {
	At                    time.Time
	Object                kube.Key
	Type, Reason, Message string
}

// Line is a line that a pass of Key logged at the default verbosity.
type Line struct {
	Key     kube.Key
	Message string
	Values  map[string]string
}

type recorder struct {
	// EventRecorder is nil, so a method that is not simulated panics.
	record.EventRecorder
	cluster *Cluster
	process *process
}

func (r recorder) Event(obj runtime.Object, kind, reason, message string) {
	if c := r.cluster; !r.process.dead() {
		c.Events = append(c.Events, Event{c.now, keyOf(obj.(client.Object)), kind, reason, message})
	}
}

type logSink struct {
	cluster *Cluster
	process *process
	key     kube.Key
	values  []any
}

func (logSink) Init(logr.RuntimeInfo)          {}
func (logSink) Enabled(level int) bool         { return level == 0 }
func (s logSink) WithName(string) logr.LogSink { return s }

func (s logSink) WithValues(values ...any) logr.LogSink {
	s.values = slices.Concat(s.values, values)
	return s
}

func (s logSink) Info(_ int, message string, values ...any) {
	line := Line{s.key, message, map[string]string{}}
	for pair := range slices.Chunk(slices.Concat(s.values, values), 2) {
		line.Values[fmt.Sprint(pair[0])] = fmt.Sprint(pair[1:]...)
	}
	if c := s.cluster; !s.process.dead() {
		c.Log = append(c.Log, line)
	}
}

func (s logSink) Error(err error, message string, values ...any) {
	s.Info(0, message, slices.Concat(values, []any{"error", err})...)
}
