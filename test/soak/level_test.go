//go:build soak

package soak

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/certlet/certlet/test/harness"
)

const (
	// The first of the laps fills certlet's caches and pools. The last is compared with the second.
	lapCount = 4
	// minLength leaves a lap time to recover from its restart of the API server.
	minLength = 3 * time.Minute

	samplePause = time.Second
	minSamples  = 15
	mebibyte    = 1 << 20
)

// A gauge is a metric that must level off.
type gauge struct {
	name, metric string
	unit         float64
	// slack is how much it may grow, in its unit, by the chance of what is under way.
	slack float64
}

var gauges = []gauge{
	{"MiB of live heap", "go_gc_heap_live_bytes", mebibyte, 1.5},
	{"MiB resident", "process_resident_memory_bytes", mebibyte, 8},
	{"goroutines", "go_goroutines", 1, 10},
	{"open files", "process_open_fds", 1, 3},
}

// A lap has the median of each gauge over a stretch of time.
type lap map[gauge]float64

func (l lap) String() string {
	var parts []string
	for _, g := range gauges {
		parts = append(parts, fmt.Sprintf("%.4g %s", l[g], g.name))
	}
	return strings.Join(parts, ", ")
}

func measure(t *testing.T, certlet *harness.Certlet, until time.Time) lap {
	samples := map[gauge][]float64{}
	for count := 0; count < minSamples || time.Now().Before(until); count++ {
		time.Sleep(samplePause)
		page := certlet.Metrics(t)
		for _, g := range gauges {
			value, err := harness.MetricValue(page, g.metric)
			harness.Must(t, err)
			samples[g] = append(samples[g], value/g.unit)
		}
	}
	medians := lap{}
	for g, values := range samples {
		slices.Sort(values)
		medians[g] = values[len(values)/2]
	}
	return medians
}

func wantLevel(t *testing.T, laps []lap) {
	early, late := laps[1], laps[lapCount-1]
	for _, g := range gauges {
		if late[g] > early[g]+g.slack {
			t.Errorf("certlet grew from %.4g to %.4g %s, want at most %g more", early[g], late[g], g.name, g.slack)
		}
	}
}
