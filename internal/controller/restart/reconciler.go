// Package restart rolls the workloads that ask for it when their TLS material changes, and
// has rotations wait for those rollouts.
//
//	read.go               what a new pod would get
//	podsigner.go          when the kubelet refreshes a pod's certificate
//	record.go, store.go   what the running pods have loaded, and what they are owed
//	decide.go, gather.go  whether and when to roll
//	turns.go, roll.go     how many roll at once, and the write that starts one
//	index.go              what a rotation is told
package restart

import (
	"context"
	"errors"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/recent"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/internal/workload"
)

// Options are the controller's dependencies and settings.
type Options struct {
	Cluster     *kube.Cluster
	Targets     *target.Store
	Authorities *authority.Store
	// ConfigMaps lists the injected ConfigMaps that follow one of a scope's origins.
	ConfigMaps   func(trust.Scope) []client.ObjectKey
	TrustBundles *kube.Gate
	TrustSettle  time.Duration
	// Concurrent is how many rollouts may run at once.
	Concurrent int
}

// rememberedConfigMaps bounds reconciler.published.
const rememberedConfigMaps = 128

type reconciler struct {
	Options
	index *Index
	turns *turns
	// published has the published ConfigMaps that were last read. The cache holds only their
	// metadata, so each pass of a workload would otherwise fetch them from the API server.
	published recent.Cache[client.ObjectKey, *corev1.ConfigMap]
}

// memory is what one pass leaves for the next.
type memory struct {
	// record is nil until it has been read. From then on its ConfigMap is only a copy, so that
	// a namespace with no room for one still gets its restarts.
	record *record
	// stored is that ConfigMap, or nil, and written is the text that was last put there.
	stored  *corev1.ConfigMap
	written string

	progress progress
	// stamped is the last stamp that the template was given.
	stamped      time.Time
	failingSince time.Time
}

type pass = kube.Pass[memory]

// New returns the controller, which acts in both modes, and its record of the workloads.
func New(options Options) (kube.Loop, *Index) {
	c := options.Cluster
	r := &reconciler{
		Options: options, turns: newTurns(options.Concurrent), published: recent.New[client.ObjectKey, *corev1.ConfigMap](rememberedConfigMaps),
		index: &Index{cluster: c, configMaps: options.ConfigMaps, entries: map[kube.Key]entry{}},
	}
	feeds := []kube.Feed{kube.Watch(c, kube.Metadata(&corev1.ConfigMap{}), queueOwner)}
	for _, kind := range workload.Kinds {
		feeds = append(feeds, kube.Watch(c, kind.New(), func(obj client.Object, q kube.Queue) {
			if asksForRestarts(obj) || annotationFault(workload.From(obj)) != nil {
				q.Add(keyOf(kind, obj.GetNamespace(), obj.GetName()))
			}
		}))
	}
	return kube.Controller[memory]{
		Name:             "restart",
		Workers:          4,
		Backlog:          &r.index.backlog,
		Feeds:            feeds,
		Reads:            []client.Object{&corev1.Secret{}, kube.Metadata(&corev1.ConfigMap{})},
		Optional:         []kube.Optional{{Gate: r.TrustBundles, Reads: []client.Object{&certificatesv1.ClusterTrustBundle{}}}},
		Reconcile:        r.reconcile,
		NewRepairLimiter: func() kube.RepairLimiter { return new(oncePerInterval) },
	}.Loop(c), r.index
}

func keyOf(kind workload.Kind, namespace, name string) kube.Key {
	return kube.Key{Kind: string(kind), ObjectKey: client.ObjectKey{Namespace: namespace, Name: name}}
}

func asksForRestarts(obj metav1.Object) bool {
	return obj.GetAnnotations()[certletv1.RestartAnnotation] == "true" && obj.GetDeletionTimestamp() == nil
}

// annotationFault is for a workload that seems to ask for restarts and does not.
func annotationFault(w workload.Workload) *problem.Problem {
	switch value, annotated := w.GetAnnotations()[certletv1.RestartAnnotation]; {
	case annotated && value != "true" && value != "false":
		return problem.New("InvalidAnnotation", `%s is %q, and must be "true" or "false"`, certletv1.RestartAnnotation, value)
	case !annotated && asksForRestarts(w.Template):
		return problem.New("MisplacedAnnotation", "%s has no effect in the pod template. Move it to the metadata of the %s", certletv1.RestartAnnotation, w.Kind)
	default:
		return nil
	}
}

func (r *reconciler) reconcile(ctx context.Context, pass *pass) error {
	defer func() {
		if next, ok := r.turns.nextInLine(pass.Now); ok {
			pass.Enqueue(next)
		}
	}()
	obj := workload.Kind(pass.Key.Kind).New()
	found, err := pass.Load(ctx, obj)
	if err != nil {
		return err
	}
	if !asksForRestarts(obj) {
		r.index.forget(pass.Key)
		r.turns.leave(pass.Key)
		if !found || obj.GetDeletionTimestamp() != nil {
			return nil // the record goes with its owner
		}
		pass.Warn(obj, annotationFault(workload.From(obj)))
		return r.dropRecord(ctx, pass.Key)
	}

	return r.keepUp(ctx, pass, workload.From(obj))
}

// keepUp is the pass of a workload that asks for restarts.
func (r *reconciler) keepUp(ctx context.Context, pass *pass, w workload.Workload) error {
	m := pass.Recall(w.GetUID())
	in, err := r.read(ctx, pass, w, m)
	if err != nil {
		r.turns.stepAside(pass.Key)
		return r.failed(pass, m, err)
	}
	p := decide(in)
	m.record, m.progress = &p.record, p.progress
	pass.WakeAt(p.wake)
	pass.Warn(w.Object, p.fault)
	r.enter(pass, p.phase)
	r.index.update(pass.Key, func(e *entry) { e.mounts, e.record, e.unread = in.mounts, p.record, false })

	// The record is stored before the stamp, and the stamp follows from the record. So a certlet
	// that is killed between the two, or after them, comes to the same stamp again.
	notStored := r.store(ctx, pass, w, m)
	if p.phase != phaseDue || kube.IsRace(notStored) {
		r.turns.stepAside(pass.Key)
	} else if p.phase, err = r.roll(ctx, pass, w, m); err != nil {
		return errors.Join(r.failed(pass, m, err), notStored)
	}
	m.failingSince = time.Time{}
	r.enter(pass, p.phase)
	return notStored
}

// enter tells the turns and the rotations of a workload's phase.
func (r *reconciler) enter(pass *pass, phase phase) {
	if phase == phaseRolling {
		r.turns.keep(pass.Key, pass.Now)
	} else if !phase.underWay() {
		r.turns.leave(pass.Key)
	}
	r.index.update(pass.Key, func(e *entry) { e.phase = phase })
}

// failed passes err on. A brief fault changes nothing for the rotations, which would otherwise
// go on at once if only the workload's progress was moving their deadline.
func (r *reconciler) failed(pass *pass, m *memory, err error) error {
	if kube.IsRace(err) || errors.Is(err, kube.ErrDeferred) {
		return err
	}
	m.failingSince = schedule.Earliest(m.failingSince, pass.Now)
	if pass.Now.Sub(m.failingSince) < minPatience {
		r.index.update(pass.Key, func(e *entry) { e.phase = phaseDue })
	} else {
		r.enter(pass, phaseStuck)
	}
	return err
}

// read brings the workload's record up to date with what a new pod would mount.
func (r *reconciler) read(ctx context.Context, pass *pass, w workload.Workload, m *memory) (in inputs, err error) {
	if r.TrustBundles.Undecided() {
		pass.WakeAt(pass.Now.Add(pollRolling))
		return in, kube.ErrDeferred
	}
	in = inputs{workload: w, progress: m.progress, settle: r.TrustSettle, now: pass.Now}
	if in.mounts, err = r.readMounts(ctx, w); err != nil {
		return in, err
	}
	stored, err := r.Cluster.ConfigMap(ctx, recordKeyOf(pass.Key), m.stored)
	if err != nil {
		return in, err
	}
	if m.stored = stored; m.record == nil {
		m.record = new(recordIn(stored))
	}
	var changes []change
	in.record, changes = m.record.compare(in.mounts, in.now)
	for _, c := range changes {
		changed, _ := mountOf(in.mounts, c.Material)
		at, err := r.changedAt(ctx, w.GetNamespace(), changed, c, in.now)
		if err != nil {
			return in, err
		}
		in.record = in.record.owing(c, at.Add(changed.stale), workload.StampOf(w.Template), in.now.Add(changed.stale))
	}
	if len(in.record.Owed) > 0 || slices.ContainsFunc(in.mounts, func(m mounted) bool { return m.signer != nil }) {
		in.pods, err = w.Pods(ctx, r.Cluster.Live)
	}
	return in, err
}
