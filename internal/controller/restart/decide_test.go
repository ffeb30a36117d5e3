package restart

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/workload"
)

var renewal = change{tls, newCertificate, "A", t0, t0}

func pod(created int) metav1.PartialObjectMetadata {
	return metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(after(created))}}
}

func stamp(meta *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(meta, certletv1.TLSChangedAnnotation, t0.Format(time.RFC3339))
}

// owed is a Deployment, ten seconds after a renewal, whose pods were created at those seconds from it.
func owed(created ...int) inputs {
	in := inputs{workload: workload.From(&appsv1.Deployment{}), record: record{Owed: []change{renewal}}, now: after(10)}
	in.workload.Remaining = 0
	for _, seconds := range created {
		in.pods = append(in.pods, pod(seconds))
	}
	return in
}

func TestPhases(t *testing.T) {
	rolling := func(remaining int32, then func(*inputs)) func(*inputs) {
		return func(in *inputs) {
			stamp(&in.workload.Template.ObjectMeta)
			in.workload.Remaining, in.progress = remaining, progress{stamp: t0, old: 1, remaining: 1, since: after(5)}
			if then != nil {
				then(in)
			}
		}
	}
	becomes := func(m mounted) func(*inputs) {
		return func(in *inputs) {
			m.Material = second
			in.record.Seen, in.mounts = []content{holding(second, "leaf", "A").content}, []mounted{m}
		}
	}
	draining := func(in *inputs) {
		in.now, in.workload.Template.Spec.TerminationGracePeriodSeconds = after(20*60), new(int64(30*60))
	}
	late := func(in *inputs) { in.now = after(5 + 90) }
	for name, c := range map[string]struct {
		in    inputs
		tweak func(*inputs)
		want  phase
	}{
		"one pod is older":               {owed(-1, 1), nil, phaseDue},
		"a pod of the same second":       {owed(0), nil, phaseDue},
		"every pod is newer":             {owed(1, 2), nil, phaseCurrent},
		"no pod, and none wanted":        {owed(), func(in *inputs) { in.workload.Desired = 0 }, phaseCurrent},
		"no pod yet":                     {owed(), nil, phaseDue},
		"just changed":                   {owed(-1), func(in *inputs) { in.now = after(4) }, phaseGathering},
		"paused":                         {owed(-1), func(in *inputs) { in.workload.Manual = "it is paused" }, phaseStuck},
		"paused, and replaced by hand":   {owed(1), func(in *inputs) { in.workload.Manual = "it is paused" }, phaseCurrent},
		"another Secret is gone":         {owed(-1), becomes(mounted{blocksStart: true}), phaseStuck},
		"another Secret is damaged":      {owed(-1), becomes(mounted{presents: true}), phaseStuck},
		"another is no longer certlet's": {owed(-1), becomes(mounted{}), phaseDue},
		"an old pod drains for long":     {owed(-1), rolling(1, draining), phaseRolling},
		"an old pod is terminating":      {owed(-1, 6), rolling(0, nil), phaseRolling},
		"a new pod is not available":     {owed(6), rolling(1, nil), phaseRolling},
		"rolled":                         {owed(6), rolling(0, nil), phaseCurrent},
		"rolled, by a slow clock":        {owed(-30), rolling(0, func(in *inputs) { stamp(&in.pods[0].ObjectMeta) }), phaseCurrent},
		"no progress":                    {owed(-1), rolling(1, late), phaseStuck},
		"slow progress":                  {owed(-1), rolling(0, late), phaseRolling},
		"no progress, a long settle":     {owed(-1), rolling(1, func(in *inputs) { late(in); in.settle = time.Hour }), phaseRolling},
		"no progress, and no older pod":  {owed(6), rolling(2, func(in *inputs) { late(in); in.progress.old = 0 }), phaseCurrent},
		"a second change meanwhile": {owed(-1, 6), rolling(1, func(in *inputs) {
			in.record = in.record.owing(renewal, after(9), t0, after(9))
		}), phaseGathering},
	} {
		if c.tweak != nil {
			c.tweak(&c.in)
		}
		got := decide(c.in)
		if got.phase != c.want || (got.fault != nil) != (c.want == phaseStuck) || (len(got.record.Owed) == 0) != (c.want == phaseCurrent) {
			t.Errorf("%s: got %+v, want phase %d", name, got, c.want)
		}
	}
}

func TestGatheringWaitsForTheRestOfAStep(t *testing.T) {
	added, gone := change{bundle, newRoot, "B", t0, t0}, change{bundle, rootGone, "A", t0, t0}
	for name, c := range map[string]struct {
		owed   []change
		mounts []mounted
		want   int
	}{
		"a renewal":              {[]change{renewal}, []mounted{holding(tls, "new", "A"), holding(second, "old", "A")}, 5},
		"two, apart":             {[]change{renewal, {second, newCertificate, "A", after(3), after(3)}}, nil, 8},
		"without end":            {[]change{renewal, {second, newCertificate, "A", after(59), after(59)}}, nil, 60},
		"one that pods get late": {[]change{renewal, {bundle, newRoot, "B", after(300), after(300)}}, nil, 300},
		"half of a Switch":       {[]change{renewal}, []mounted{holding(tls, "new", "B", "A"), holding(second, "old", "A", "B")}, 60},
		"half of a Trust step":   {[]change{added}, []mounted{holding(bundle, "", "A", "B"), holding(tls, "leaf", "A")}, 60},
		"all of a Trust step":    {[]change{added}, []mounted{holding(bundle, "", "A", "B"), holding(tls, "leaf", "A", "B")}, 5},
		"another CA's leaf":      {[]change{added}, []mounted{holding(bundle, "", "A", "B"), holding(tls, "leaf", "C")}, 5},
		"a self-signed one's":    {[]change{added}, []mounted{holding(bundle, "", "A", "B"), holding(tls, "A", "A")}, 5},
		"half of a root's going": {[]change{gone}, []mounted{holding(bundle, "", "B"), holding(tls, "leaf", "B", "A")}, 60},
	} {
		if got := (record{Owed: c.owed}).gatheredBy(c.mounts, time.Time{}); !got.Equal(after(c.want)) {
			t.Errorf("%s: it rolls after %s, want %d s", name, got.Sub(t0), c.want)
		}
	}
}

func TestAPodCertificateIsReplacedBeforeItEnds(t *testing.T) {
	const hour = 3600
	for name, c := range map[string]struct {
		chainEnd, want int
		then           phase
	}{
		"a whole day":                    {1000 * hour, 16 * hour, phaseGathering},
		"under a chain that ends sooner": {3 * hour, 2 * hour, phaseGathering},
		"under a chain in its last hour": {1, hour * 2 / 3, phaseStuck},
	} {
		in := owed(0, 100)
		in.record.Owed, in.mounts = nil, []mounted{holding(podIssuer, "", "A")}
		in.mounts[0].signer = &podSigner{signing: pki.Chain{{NotAfter: after(c.chainEnd)}}, lifetime: 24 * time.Hour}
		before := decide(in)
		if in.now = before.wake; before.phase != phaseCurrent || !in.now.Equal(after(c.want)) || decide(in).phase != c.then {
			t.Errorf("%s: got %+v and then %+v, want a change after %d s", name, before, decide(in), c.want)
		}
	}
}

func TestTurnsGoToTheNamespaceWithFewestRollouts(t *testing.T) {
	a1, a2, a3, b1 := kube.NewKey("a", "1"), kube.NewKey("a", "2"), kube.NewKey("a", "3"), kube.NewKey("b", "1")
	line := newTurns(2)
	if !line.take(a1, t0) || !line.take(a2, t0) || line.take(a3, t0) || line.take(b1, t0) {
		t.Fatal("want the first two to get turns, and no other")
	}
	line.leave(a1)
	if next, _ := line.nextInLine(t0); next != b1 || line.take(a3, t0) {
		t.Errorf("%s is next, want %s", next, b1)
	}
	if line.stepAside(b1); !line.take(a3, t0) {
		t.Error("the line stands behind a workload that has stepped aside")
	}
	if line.take(b1, t0.Add(maxTurn-time.Second)) || !line.take(b1, t0.Add(maxTurn)) {
		t.Error("want the others' turns to lapse, and no sooner")
	}
}

func TestScalingUpHidesNoProgress(t *testing.T) {
	w := workload.From(&appsv1.Deployment{})
	var p progress
	for second, step := range []struct {
		generation int64
		remaining  int32
		since      int
	}{{1, 2, 0}, {2, 22, 0}, {2, 20, 2}, {2, 21, 2}, {2, 20, 2}} {
		w.SetGeneration(step.generation)
		w.Remaining = step.remaining
		if p = p.advance(t0, 2, w, after(second)); !p.since.Equal(after(step.since)) {
			t.Errorf("at second %d the last progress was after %s, want %d s", second, p.since.Sub(t0), step.since)
		}
	}
}

func TestALingeringPodStopsNoRefresh(t *testing.T) {
	in := owed(-1, 6)
	stamp(&in.workload.Template.ObjectMeta)
	in.mounts = []mounted{holding(podIssuer, "", "A")}
	in.mounts[0].signer = &podSigner{signing: pki.Chain{{NotAfter: t0.AddDate(1, 0, 0)}}, lifetime: 24 * time.Hour}
	in.now = t0.Add(17 * time.Hour)
	first := decide(in)
	in.record, in.now = first.record, first.wake
	if next := decide(in); next.phase != phaseDue || len(next.record.Owed) != 2 {
		t.Errorf("got %+v, want one more change, for the pod that runs", next)
	}
}
