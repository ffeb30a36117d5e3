package kube_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/test/sim"
)

const (
	namespace = "test"
	// subject is the name of the Service that every rig starts with.
	subject = "subject"
)

var errFailed = errors.New("the pass failed")

// memory counts the passes that have recalled it.
type memory struct{ passes int }

// pass is a pass of a Service, which is nil if it does not exist.
type pass struct {
	*kube.Pass[memory]
	cluster *kube.Cluster
	service *corev1.Service
}

// rig runs a controller of Services on a simulated cluster. It may read
// ConfigMaps and Secrets, and its passes do what the test says.
type rig struct {
	*sim.Cluster
	t     *testing.T
	began time.Time

	passes   []sim.Pass
	released []*memory
	queue    kube.Queue
}

// newRig has not made its first pass yet.
func newRig(t *testing.T, reconcile func(context.Context, pass) error) *rig {
	r := &rig{t: t}
	r.Cluster = sim.New(t, func(c *kube.Cluster) []kube.Loop {
		return []kube.Loop{kube.Controller[memory]{
			Name: "services",
			Feeds: []kube.Feed{
				kube.Watch(c, &corev1.Service{}, kube.Itself),
				func(_ context.Context, q kube.Queue) { r.queue = q },
			},
			Reads: []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}},
			Reconcile: func(ctx context.Context, p *kube.Pass[memory]) error {
				service := new(corev1.Service)
				if found, err := p.Load(ctx, service); err != nil {
					return err
				} else if !found {
					service = nil
				}
				return reconcile(ctx, pass{p, c, service})
			},
			Release: func(m *memory) { r.released = append(r.released, m) },
		}.Loop(c)}
	})
	r.began, r.OnPass = r.Now(), func(p sim.Pass) { r.passes = append(r.passes, p) }
	r.Create(service(subject))
	return r
}

func named(name string) metav1.ObjectMeta     { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
func service(name string) *corev1.Service     { return &corev1.Service{ObjectMeta: named(name)} }
func configMap(name string) *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: named(name)} }

// get reads obj, and takes it for no error if there is none.
func (p pass) get(ctx context.Context, obj client.Object) error {
	return client.IgnoreNotFound(p.cluster.Get(ctx, client.ObjectKeyFromObject(obj), obj))
}

// touch changes obj in a way that means nothing.
func (r *rig) touch(obj client.Object) {
	r.Edit(obj, func() { obj.SetAnnotations(map[string]string{"touched": obj.GetResourceVersion()}) })
}

// passNow makes one pass of the subject, and any others that are due.
func (r *rig) passNow() {
	r.queue.Add(kube.NewKey(namespace, subject))
	r.Run(0)
}

// wantPasses checks how many passes are due now.
func (r *rig) wantPasses(want int, after string) {
	r.t.Helper()
	before := len(r.passes)
	r.Run(0)
	if got := len(r.passes) - before; got != want {
		r.t.Errorf("%d passes after %s, want %d", got, after, want)
	}
}

// remembers reports whether the loop holds anything for the subject.
func (r *rig) remembers() bool {
	r.Run(0)
	r.queue.AddIfRemembered(kube.NewKey(namespace, subject))
	return r.Step()
}

func (r *rig) lastErr() error { return r.passes[len(r.passes)-1].Err }

// wantEvents checks the times of all Events so far, from the rig's start.
func (r *rig) wantEvents(want ...time.Duration) {
	r.t.Helper()
	var got []time.Duration
	for _, event := range r.Events {
		got = append(got, event.At.Sub(r.began))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the Events came at %v, want %v: %+v", got, want, r.Events)
	}
}
