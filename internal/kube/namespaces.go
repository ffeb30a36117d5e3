package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// namespacePoll is how often the namespaces of --namespaces are read. A Role can give the right
// to get its own namespace, but to watch one takes a right across the cluster.
const namespacePoll = 10 * time.Second

// Namespace is what is kept of one.
type Namespace struct {
	Labels      map[string]string
	Terminating bool
}

// Namespaces are those that certlet serves. They are watched and kept only from Follow until
// Drop, two calls that one controller makes one at a time, once its Feed has started.
type Namespaces struct {
	cluster *Cluster
	// lifetime and changed come from the Feed.
	lifetime context.Context
	changed  func(name string)
	// stop is nil unless the namespaces are being followed.
	stop   context.CancelFunc
	listed toolscache.InformerSynced

	mu    sync.Mutex
	known map[string]Namespace
}

// NewNamespaces makes no request.
func NewNamespaces(c *Cluster) *Namespaces { return &Namespaces{cluster: c} }

// Feed calls changed for each namespace that is found, created, relabelled or deleted.
func (n *Namespaces) Feed(changed func(ctx context.Context, name string, q Queue)) Feed {
	return func(ctx context.Context, q Queue) {
		n.lifetime, n.changed = ctx, func(name string) { changed(ctx, name, q) }
	}
}

// Get is false for a namespace that does not exist, or has not been seen yet.
func (n *Namespaces) Get(name string) (Namespace, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	namespace, ok := n.known[name]
	return namespace, ok
}

// Names lists those that have been seen.
func (n *Namespaces) Names() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Sorted(maps.Keys(n.known))
}

// Follow returns once every namespace has been seen. After an error it goes on trying.
func (n *Namespaces) Follow(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if n.stop == nil {
		following, stop := context.WithCancel(n.lifetime)
		if err := n.start(following); err != nil {
			stop()
			return err
		}
		n.stop = stop
	}
	if n.polls() {
		return n.poll(ctx)
	}
	if wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) { return n.listed(), nil }) != nil {
		return errors.New("the namespaces cannot be listed; see whether certlet's roles are those of its release")
	}
	return nil
}

// Drop ends the watch and forgets the namespaces.
func (n *Namespaces) Drop(ctx context.Context) error {
	if n.stop == nil {
		return nil
	}
	n.stop()
	n.mu.Lock()
	n.stop, n.listed, n.known = nil, nil, nil
	n.mu.Unlock()
	if n.polls() {
		return nil
	}
	return n.cluster.metadata.RemoveInformer(ctx, Metadata(&corev1.Namespace{}))
}

func (n *Namespaces) polls() bool { return len(n.cluster.namespaces) > 0 }

func (n *Namespaces) start(ctx context.Context) error {
	if n.polls() {
		go func() {
			_ = wait.PollUntilContextCancel(ctx, namespacePoll, false, func(ctx context.Context) (bool, error) { // ends only with ctx
				if err := n.poll(ctx); err != nil && ctx.Err() == nil {
					log.FromContext(ctx).Error(err, "a change of labels would go unnoticed")
				}
				return false, nil
			})
		}()
		return nil
	}
	informer, err := n.cluster.metadata.GetInformer(ctx, Metadata(&corev1.Namespace{}), cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	seen := func(obj any) { n.note(ctx, obj.(client.Object).GetName(), obj.(client.Object)) }
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    seen,
		UpdateFunc: func(_, obj any) { seen(obj) },
		DeleteFunc: func(obj any) {
			if gone, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
				n.note(ctx, gone.Name, nil)
			}
		},
	})
	if err == nil {
		n.listed = registration.HasSynced
	}
	return err
}

func (n *Namespaces) poll(ctx context.Context) error {
	var faults []error
	for _, name := range n.cluster.namespaces {
		obj := Metadata(&corev1.Namespace{})
		if err := n.cluster.Live.Get(ctx, client.ObjectKey{Name: name}, obj); err == nil {
			n.note(ctx, name, obj)
		} else if client.IgnoreNotFound(err) == nil {
			n.note(ctx, name, nil)
		} else {
			faults = append(faults, fmt.Errorf("namespace %s cannot be read: %w", name, err))
		}
	}
	return errors.Join(faults...)
}

// note takes nil for a namespace that is gone. It ignores what arrives after a Drop has ended ctx.
func (n *Namespaces) note(ctx context.Context, name string, obj metav1.Object) {
	n.mu.Lock()
	before, known := n.known[name]
	var changed bool
	switch {
	case ctx.Err() != nil:
	case obj == nil:
		changed = known
		delete(n.known, name)
	default:
		after := Namespace{Labels: obj.GetLabels(), Terminating: obj.GetDeletionTimestamp() != nil}
		changed = !known || before.Terminating != after.Terminating || !maps.Equal(before.Labels, after.Labels)
		if n.known == nil {
			n.known = map[string]Namespace{}
		}
		n.known[name] = after
	}
	n.mu.Unlock()
	if changed {
		n.changed(name)
	}
}
