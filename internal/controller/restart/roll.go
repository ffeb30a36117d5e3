package restart

import (
	"context"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/workload"
)

// repairInterval is longer than other controllers', since each repair of a stamp starts pods.
const repairInterval = 5 * time.Minute

type oncePerInterval struct{ next time.Time }

func (l *oncePerInterval) Delay(now time.Time) time.Duration {
	if !l.Idle(now) {
		return l.next.Sub(now)
	}
	l.next = now.Add(repairInterval)
	return 0
}

func (l *oncePerInterval) Idle(now time.Time) bool { return !now.Before(l.next) }

// roll starts the rollout of a workload that is due, if it is that workload's turn.
func (r *reconciler) roll(ctx context.Context, pass *pass, w workload.Workload, m *memory) (phase, error) {
	if len(r.index.unvisited(ctx)) > 0 {
		pass.WakeAt(pass.Now.Add(pollRolling)) // some of them may hold turns
		return phaseDue, nil
	}
	stamp := m.record.latest()
	if m.stamped.Equal(stamp) {
		if pass.RepairDelay(w.GetName()) > 0 {
			pass.Warn(w.Object, cannotRoll(w, *m.record, "another writer keeps taking "+certletv1.TLSChangedAnnotation+" out of its pod template"))
			return phaseStuck, nil
		}
		m.stamped = time.Time{} // the repair is counted, even if it has to wait for a turn
	}
	if !r.turns.take(pass.Key, pass.Now) {
		return phaseDue, nil
	}

	causes := m.record.causesSince(workload.StampOf(w.Template))
	if err := r.Cluster.Patch(ctx, w.Object, w.Stamp(stamp)); err != nil {
		if !kube.IsRace(err) {
			r.turns.leave(pass.Key)
			pass.Warn(w.Object, cannotRoll(w, *m.record, "the API server refuses its restart: "+err.Error()))
		}
		return phaseDue, err
	}
	m.stamped = stamp
	pass.WakeAt(pass.Now.Add(pollRolling)) // if admission has taken the stamp out, the write changed nothing and no event follows
	if !workload.StampOf(workload.From(w.Object).Template).Equal(stamp) {
		r.turns.leave(pass.Key)
		return phaseDue, nil
	}
	r.index.update(pass.Key, func(e *entry) { e.restarts++ })
	log.FromContext(ctx).Info("restarted", "causes", causes)
	r.Cluster.Events.Normal(w.Object, "Restarted", "Rolling the pods for "+strings.Join(causes, ", "))
	return phaseRolling, nil
}

// causesSince describes the changes that are later than a template's stamp, each in one phrase.
func (r record) causesSince(stamp time.Time) []string {
	var causes []string
	for _, c := range r.Owed {
		if c.At.After(stamp) && !slices.Contains(causes, c.String()) {
			causes = append(causes, c.String())
		}
	}
	return causes
}
