package kube

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// gateInterval is how often a closed Gate asks again.
	gateInterval = 10 * time.Second
	// gateRetry is for a Gate that has had no clear answer yet.
	gateRetry = time.Second
)

// Gate stands before a built-in kind that older releases of Kubernetes lack. It opens once
// the API server serves the kind and certlet may list it, and then stays open. Neither shows
// in anything that certlet watches, so a closed Gate asks again now and then.
//
// It begins to ask when the first controller starts that has it in an Optional.
type Gate struct {
	cluster *Cluster
	kinds   []client.Object
	start   sync.Once

	mu            sync.Mutex
	open, decided bool
	// waiting is what to start when the Gate opens.
	waiting []func()
}

// Gate returns a Gate that opens when all of these kinds may be listed.
func (c *Cluster) Gate(kinds ...client.Object) *Gate {
	return &Gate{cluster: c, kinds: kinds, decided: c.mayList == nil}
}

// Open reports whether the kind may be read.
func (g *Gate) Open() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.open
}

// Undecided reports whether the Gate is closed only because the API server has yet to answer,
// as just after a start. There may then be objects of the kind that matter. Ask this before Open.
func (g *Gate) Undecided() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.decided
}

// onceOpen starts feeds when the Gate opens.
func (g *Gate) onceOpen(feeds []Feed) Feed {
	return func(ctx context.Context, q Queue) {
		start := func() {
			for _, feed := range feeds {
				feed(ctx, q)
			}
		}
		g.mu.Lock()
		open := g.open
		if !open {
			g.waiting = append(g.waiting, start)
		}
		g.mu.Unlock()
		if open {
			start()
		} else if g.cluster.mayList != nil {
			g.start.Do(func() { go g.await(ctx, g.cluster.Activity.Begin()) })
		}
	}
}

// await asks until the Gate opens. It calls answered after each clear answer.
func (g *Gate) await(ctx context.Context, answered func()) {
	defer answered()
	for pause := gateRetry; ; {
		open, err := g.ask(ctx)
		if err != nil {
			log.FromContext(ctx).V(1).Info("cannot tell yet whether a kind is served", "kind", kindOf(g.kinds[0]), "error", err.Error())
		} else {
			g.decide(open)
			answered()
			pause = gateInterval
		}
		if open {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (g *Gate) ask(ctx context.Context) (open bool, err error) {
	for _, kind := range g.kinds {
		if open, err = g.cluster.mayList(ctx, kind); !open {
			break
		}
	}
	return open, err
}

func (g *Gate) decide(open bool) {
	g.mu.Lock()
	g.open, g.decided = open, true
	var ready []func()
	if open {
		ready, g.waiting = g.waiting, nil
	}
	g.mu.Unlock()
	for _, start := range ready {
		start()
	}
}

// MayList reports whether the API server serves obj's kind, and lets certlet list it wherever it works.
type MayList func(ctx context.Context, obj client.Object) (bool, error)

// tryListing answers by asking for one name in each namespace. An access review would be a write.
func tryListing(live client.Reader, mapper meta.RESTMapper, namespaces []string) MayList {
	try := func(ctx context.Context, obj client.Object) error {
		kind := gvkOf(obj)
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return err
		}
		where := namespaces
		if len(where) == 0 || mapping.Scope.Name() == meta.RESTScopeNameRoot {
			where = []string{metav1.NamespaceAll}
		}
		for _, namespace := range where {
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			if err := live.List(ctx, &list, client.InNamespace(namespace), client.Limit(1)); err != nil {
				return err
			}
		}
		return nil
	}
	return func(ctx context.Context, obj client.Object) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		err := try(ctx, obj)
		if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return false, nil
		}
		return err == nil, err
	}
}
