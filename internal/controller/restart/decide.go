package restart

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/workload"
)

// phase is where a workload stands.
type phase int

const (
	// phaseStuck has pods that lack a change and are not being replaced. It holds no turn,
	// and no deadline moves for it.
	phaseStuck phase = iota
	// phaseCurrent has no pod that lacks a change.
	phaseCurrent
	// phaseGathering waits for further changes, so that one rollout brings them all.
	phaseGathering
	// phaseDue waits for a turn.
	phaseDue
	phaseRolling
)

// underWay reports whether the pods will get what they are owed with nobody's help.
func (p phase) underWay() bool { return p == phaseGathering || p == phaseDue || p == phaseRolling }

const (
	reasonStuck = "RestartStuck"

	// Pods are not watched, and the last old one goes with no change in the workload's status.
	pollRolling, pollStuck = time.Second, time.Minute
	// minPatience keeps a short --trust-settle from making every rollout stuck.
	minPatience = time.Minute
	// maxOwnTime bounds what a workload's own settings add, so that no tenant can keep a turn.
	maxOwnTime = 10 * time.Minute
)

// inputs is what a pass has read of a workload.
type inputs struct {
	workload workload.Workload
	mounts   []mounted
	record   record
	pods     []metav1.PartialObjectMetadata
	progress progress
	// settle is --trust-settle.
	settle time.Duration
	now    time.Time
}

// plan is what to store, and to do.
type plan struct {
	phase    phase
	record   record
	progress progress
	fault    *problem.Problem
	wake     time.Time
}

func decide(in inputs) plan {
	w := in.workload
	if len(in.record.Owed) > 0 && !in.record.latest().After(workload.StampOf(w.Template)) {
		if p := in.followRollout(); p.phase != phaseCurrent {
			return p
		}
		in.record.Owed = nil
	}
	// An empty list, where there should be pods, is no proof that they are new.
	if len(in.pods) > 0 || w.Desired == 0 {
		in.record.Owed = slices.DeleteFunc(slices.Clone(in.record.Owed), func(c change) bool { return in.lacking(c.At) == 0 })
	}
	rec, nextRefresh := in.record.withRefreshes(in.mounts, in.pods, w, in.now)
	if len(rec.Owed) == 0 {
		return plan{phase: phaseCurrent, record: rec, wake: nextRefresh}
	}
	if w.Manual != "" {
		return in.stuck(rec, w.Manual)
	}
	if until := rec.gatheredBy(in.mounts, workload.StampOf(w.Template)); in.now.Before(until) {
		return plan{phase: phaseGathering, record: rec, wake: until}
	}
	return plan{phase: phaseDue, record: rec}
}

// followRollout is for a template that has the stamp of all that is owed.
func (in inputs) followRollout() plan {
	w, stamp := in.workload, in.record.latest()
	old := in.lacking(stamp)
	if old == 0 && w.Remaining == 0 {
		return plan{phase: phaseCurrent}
	}
	progress := in.progress.advance(stamp, old+int(w.Remaining), in.now)
	p := plan{phase: phaseRolling, record: in.record, wake: progress.since.Add(in.patience())}
	switch {
	case w.Manual != "":
		p = in.stuck(in.record, w.Manual)
	case w.Overdue || !in.now.Before(p.wake):
		p = in.stuck(in.record, "its rollout has stopped making progress")
	case w.Remaining == 0:
		p.wake = in.now.Add(pollRolling)
	}
	if p.phase == phaseStuck && old == 0 && len(in.pods) > 0 {
		return plan{phase: phaseCurrent} // whatever ails the workload, every pod has the change
	}
	p.progress = progress
	return p
}

func (in inputs) stuck(rec record, why string) plan {
	return plan{phase: phaseStuck, record: rec, fault: cannotRoll(in.workload, rec, why), wake: in.now.Add(pollStuck)}
}

func cannotRoll(w workload.Workload, rec record, why string) *problem.Problem {
	return problem.New(reasonStuck, "%s %s/%s has pods from before %s, and %s. Replace them, or their handshakes will come to fail: a rotation waits for them only until its deadline",
		w.Kind, w.GetNamespace(), w.GetName(), rec.Owed[0], why)
}

// lacking counts the pods that may have started without a change that was made at. Both times
// are in whole seconds, so a pod of the same second counts.
func (in inputs) lacking(at time.Time) (count int) {
	for _, pod := range in.pods {
		if !pod.CreationTimestamp.After(at) && workload.StampOf(&pod).Before(at) {
			count++
		}
	}
	return count
}

// patience is how long the replacement of one pod may take.
func (in inputs) patience() time.Duration {
	graceSeconds := ptr.Deref(in.workload.Template.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	own := min(float64(graceSeconds)+in.workload.MinReady.Seconds(), maxOwnTime.Seconds())
	return max(in.settle, minPatience) + time.Duration(own)*time.Second
}

// progress is how far the rollout of one stamp has got. It is in memory only: after a
// restart of certlet, a stuck rollout gets its patience once more.
type progress struct {
	stamp time.Time
	// fewest is the least work that has been left, and since when. A pod that crashes and
	// recovers again and again thus makes no progress.
	fewest int
	since  time.Time
}

func (p progress) advance(stamp time.Time, left int, now time.Time) progress {
	if !p.stamp.Equal(stamp) || left < p.fewest {
		return progress{stamp, left, now}
	}
	return p
}
