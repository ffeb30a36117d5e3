package restart

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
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
	// Nor does anything mark the moment when another's turn lapses.
	pollRolling, pollWaiting = time.Second, time.Minute
	// minPatience keeps a short --trust-settle from making every rollout stuck.
	minPatience = time.Minute
	// maxOwnTime bounds what a workload's own settings add. No rotation waits for longer.
	maxOwnTime = time.Hour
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
	var nextRefresh time.Time
	in.record, nextRefresh = in.withRefreshes()
	p := in.settleOwed()
	if p.phase == phaseDue {
		if fault := in.obstacle(p.record); fault != nil {
			p = in.stuck(p.record, fault)
		} else if until := p.record.gatheredBy(in.mounts, workload.StampOf(w.Template)); in.now.Before(until) {
			p.phase, p.wake = phaseGathering, until
		}
	}
	p.wake = schedule.Earliest(p.wake, nextRefresh)
	return p
}

// obstacle says why a rollout that is due cannot start, or would end working pods for ones with no TLS. It is nil if nothing does.
func (in inputs) obstacle(rec record) *problem.Problem {
	w := in.workload
	for _, m := range in.mounts {
		if why := m.unusable(rec, in.now); why != "" {
			return problem.New(reasonStuck, "%s %s/%s has pods from before %s, and is not rolled, since %s %s. It rolls once that is mended, or taken out of its pod template",
				w.Kind, w.GetNamespace(), w.GetName(), rec.Owed[0], m.Material, why)
		}
	}
	if w.Manual != "" {
		return cannotRoll(w, rec, w.Manual)
	}
	return nil
}

// settleOwed drops the changes that all pods have. Whatever is left is being rolled out, or is due.
func (in inputs) settleOwed() plan {
	rec := in.record
	if len(rec.Owed) > 0 && !rec.latest().After(workload.StampOf(in.workload.Template)) {
		return in.followRollout()
	}
	// An empty list, where there should be pods, is no proof that they are new.
	if len(in.pods) > 0 || in.workload.Desired == 0 {
		rec.Owed = slices.DeleteFunc(slices.Clone(rec.Owed), func(c change) bool { return in.lacking(c.At) == 0 })
	}
	if len(rec.Owed) == 0 {
		return plan{phase: phaseCurrent, record: rec}
	}
	return plan{phase: phaseDue, record: rec, wake: in.now.Add(pollWaiting)}
}

// followRollout is for a template that has the stamp of all that is owed.
func (in inputs) followRollout() plan {
	w, stamp := in.workload, in.record.latest()
	old, done := in.lacking(stamp), plan{phase: phaseCurrent, record: record{Seen: in.record.Seen}}
	if old == 0 && w.Remaining == 0 {
		return done
	}
	progress := in.progress.advance(stamp, old, w, in.now)
	p := plan{phase: phaseRolling, record: in.record, wake: progress.since.Add(in.patience())}
	switch {
	case w.Manual != "":
		p = in.stuck(in.record, cannotRoll(w, in.record, w.Manual))
	case w.Overdue || !in.now.Before(p.wake):
		p = in.stuck(in.record, cannotRoll(w, in.record, "its rollout has stopped making progress"))
	case w.Remaining == 0:
		p.wake = in.now.Add(pollRolling)
	}
	if p.phase == phaseStuck && old == 0 && len(in.pods) > 0 {
		return done // whatever ails the workload, every pod has the change
	}
	p.progress = progress
	return p
}

func (in inputs) stuck(rec record, fault *problem.Problem) plan {
	return plan{phase: phaseStuck, record: rec, fault: fault, wake: in.now.Add(pollWaiting)}
}

func cannotRoll(w workload.Workload, rec record, why string) *problem.Problem {
	return problem.New(reasonStuck, "%s %s/%s has pods from before %s, and %s. Replace them, or their handshakes will come to fail: a rotation waits for them only until its deadline",
		w.Kind, w.GetNamespace(), w.GetName(), rec.Owed[0], why)
}

// lacking counts the pods that may have started without a change that was made at.
func (in inputs) lacking(at time.Time) (count int) {
	for _, pod := range in.pods {
		if lacks(&pod, at) {
			count++
		}
	}
	return count
}

// lacks holds for a pod of the same second too, as both times are in whole seconds.
func lacks(pod metav1.Object, at time.Time) bool {
	return !pod.GetCreationTimestamp().After(at) && workload.StampOf(pod).Before(at)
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
	// old and remaining are the fewest that there have been of old pods, and of Workload.Remaining
	// in this generation. A pod that crashes and recovers again and again thus makes no progress.
	old        int
	remaining  int32
	generation int64
	// since is when either last fell.
	since time.Time
}

func (p progress) advance(stamp time.Time, old int, w workload.Workload, now time.Time) progress {
	if !p.stamp.Equal(stamp) {
		return progress{stamp, old, w.Remaining, w.GetGeneration(), now}
	}
	if p.generation != w.GetGeneration() { // scaling up or a new template adds work, which is neither progress nor its end
		p.remaining, p.generation = w.Remaining, w.GetGeneration()
	}
	if old < p.old || w.Remaining < p.remaining {
		p.old, p.remaining, p.since = min(old, p.old), min(w.Remaining, p.remaining), now
	}
	return p
}
