//go:build dashboard

package dashboard

import (
	"maps"
	"time"
)

// facts is what is true of the cluster, as far as anything reports it.
type facts struct {
	leader vector
	// Each of these is 1 for an object that is in order, and else 0.
	ready, targets, workloads vector
	// Each of these is a Unix time.
	certificateEnds, caEnds, bundleEnds, renewals, rotationStarts vector

	// stuck is 1 for each rotation that is stuck, and restarts counts each workload's rollouts.
	stuck, restarts vector
}

// in leaves out the objects of other namespaces, and the cluster-scoped ones.
func (f facts) in(namespace string) facts {
	for _, v := range []*vector{&f.ready, &f.targets, &f.workloads, &f.certificateEnds, &f.caEnds, &f.bundleEnds, &f.renewals, &f.rotationStarts, &f.stuck, &f.restarts} {
		*v = v.where(func(s series, _ float64) bool { return s.Namespace == namespace })
	}
	return f
}

// panels returns what each panel must show at a time, by its title.
func (f facts) panels(at time.Time) map[string]vector {
	now := unix(at)
	until := func(t float64) float64 { return t - now }
	since := func(t float64) float64 { return now - t }
	// Without a leader, nobody can tell that the count is 0.
	count := func(v vector) vector {
		if len(f.leader) == 0 {
			return nil
		}
		return vector{{}: float64(len(v))}
	}
	overdue := f.renewals.apply(since).where(func(_ series, late float64) bool { return late > 0 })
	steps := vector{}
	for s := range f.rotationStarts {
		steps[series{Step: s.Step}]++
	}
	return map[string]vector{
		"Leader":               f.leader,
		"Objects not Ready":    count(f.ready.faults()),
		"Renewals overdue":     count(overdue),
		"Objects rotating":     count(f.rotationStarts),
		"Rotations stuck":      count(f.stuck),
		"Targets out of sync":  count(f.targets.faults()),
		"Workloads to restart": count(f.workloads.faults()),

		"Certificates that expire first": f.certificateEnds.apply(until),
		"CAs that expire first":          f.caEnds.apply(until),
		"Bundles that expire first":      f.bundleEnds.apply(until),

		"Not Ready": f.ready.faults(), "Overdue": overdue, "Not Ready, by kind": f.ready.faultsByKind(),
		"Rotating": f.rotationStarts.apply(since), "Stuck": f.stuck, "Rotating, by step": steps,
		"Out of sync": f.targets.faults(), "Out of sync, by kind": f.targets.faultsByKind(),
		"To restart": f.workloads.faults(), "Restarted": f.restarts, "To restart, by kind": f.workloads.faultsByKind(),
	}
}

func unix(t time.Time) float64 { return float64(t.Unix()) }

func (v vector) where(keep func(series, float64) bool) vector {
	kept := maps.Clone(v)
	maps.DeleteFunc(kept, func(s series, value float64) bool { return !keep(s, value) })
	return kept
}

func (v vector) without(kind string) vector {
	return v.where(func(s series, _ float64) bool { return s.Kind != kind })
}

func (v vector) apply(change func(float64) float64) vector {
	changed := vector{}
	for s, value := range v {
		changed[s] = change(value)
	}
	return changed
}

func (v vector) faults() vector {
	return v.where(func(_ series, inOrder float64) bool { return inOrder == 0 })
}

func (v vector) faultsByKind() vector {
	counts := vector{}
	for s, inOrder := range v {
		counts[series{Kind: s.Kind}] += 1 - inOrder
	}
	return counts
}
