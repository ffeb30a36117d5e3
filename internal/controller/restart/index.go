package restart

import (
	"context"
	"crypto/x509"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/internal/workload"
)

// unlisted stands in for the stragglers while the cache cannot be read.
const unlisted = "the workloads, which cannot be listed"

// Index is what the pods of each workload that asks for restarts have loaded. It is the
// trust.Reader through which rotations wait for rollouts.
type Index struct {
	cluster    *kube.Cluster
	configMaps func(trust.Scope) []client.ObjectKey
	backlog    kube.Backlog
	// caughtUp tells that every workload has had a pass since certlet started.
	caughtUp atomic.Bool

	mu      sync.Mutex
	entries map[kube.Key]entry
}

type entry struct {
	phase  phase
	mounts []mounted
	record record
	// unread tells that no pass has got as far as the record.
	unread   bool
	restarts int
}

func (x *Index) update(key kube.Key, change func(*entry)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e, known := x.entries[key]
	e.unread = e.unread || !known
	change(&e)
	x.entries[key] = e
}

func (x *Index) forget(key kube.Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.entries, key)
}

// unvisited names the workloads that have had no pass since certlet started. Any of them may
// be in the middle of a rollout. One that asks for restarts later is not: it starts afresh.
func (x *Index) unvisited(ctx context.Context) []string {
	if x.caughtUp.Load() {
		return nil
	}
	asking := sets.New[kube.Key]()
	for _, kind := range workload.Kinds {
		list := kind.NewList()
		if x.cluster.List(kube.Untracked(ctx), list, client.UnsafeDisableDeepCopy) != nil {
			return []string{unlisted}
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // the function returns no error
			if obj := item.(client.Object); asksForRestarts(obj) {
				asking.Insert(keyOf(kind, obj.GetNamespace(), obj.GetName()))
			}
			return nil
		})
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	var names []string
	for key := range asking.Delete(slices.Collect(maps.Keys(x.entries))...) {
		names = append(names, key.String())
	}
	x.caughtUp.Store(len(names) == 0)
	return names
}

// lag puts a question to every workload.
func (x *Index) lag(ctx context.Context, ask func(kube.Key, entry) (concerned, behind bool)) trust.Lag {
	unvisited := x.unvisited(ctx)
	lag := trust.Lag{Stragglers: unvisited, Concerned: len(unvisited) > 0, Backlogged: len(unvisited) > 0 && unvisited[0] != unlisted}
	x.mu.Lock()
	defer x.mu.Unlock()
	for key, e := range x.entries {
		concerned, behind := ask(key, e)
		if lag.Concerned = lag.Concerned || concerned || e.unread; behind || e.unread {
			lag.Stragglers = append(lag.Stragglers, key.String())
			lag.Backlogged = lag.Backlogged || e.phase.underWay() || e.phase == phaseCurrent && x.backlog.Has(key, x.cluster.Now())
		}
	}
	slices.Sort(lag.Stragglers)
	return lag
}

// Lacking names the workloads that get roots from the scope's origins, and have a pod that
// started without root.
func (x *Index) Lacking(ctx context.Context, scope trust.Scope, root *x509.Certificate) trust.Lag {
	origins, configMaps, fingerprint := sets.New(scope.Origins...), sets.New(x.configMaps(scope)...), pki.Fingerprint(root)
	return x.lag(ctx, func(key kube.Key, e entry) (concerned, behind bool) {
		for _, m := range e.mounts {
			follows := scope.InCACrt && origins.Has(m.origin) ||
				m.Kind == workload.ConfigMap && configMaps.Has(client.ObjectKey{Namespace: key.Namespace, Name: m.Name})
			if !m.trusts || !follows {
				continue
			}
			if seen, started := e.record.seen(m.Material); started {
				concerned, behind = true, behind || !seen.holds(fingerprint) || e.record.owes(m.Material, newRoot, fingerprint)
			}
		}
		return concerned, behind
	})
}

// Using names the workloads with a pod that started with a certificate under root.
func (x *Index) Using(ctx context.Context, root *x509.Certificate) trust.Lag {
	fingerprint := pki.Fingerprint(root)
	return x.lag(ctx, func(_ kube.Key, e entry) (concerned, behind bool) {
		using := slices.ContainsFunc(e.mounts, func(m mounted) bool {
			seen, _ := e.record.seen(m.Material)
			return m.presents && (seen.Under == fingerprint || e.record.owes(m.Material, newCertificate, fingerprint))
		})
		return using, using
	})
}

// Holding lists nothing: pods hold only what their Secrets and ConfigMaps have held.
func (*Index) Holding(context.Context, trust.Scope) pki.Certificates { return nil }

// States lists the workloads that ask for restarts.
func (x *Index) States() []workload.State {
	x.mu.Lock()
	defer x.mu.Unlock()
	var states []workload.State
	for key, e := range x.entries {
		states = append(states, workload.State{Kind: workload.Kind(key.Kind), Key: key.ObjectKey, InSync: e.phase == phaseCurrent, Restarts: e.restarts})
	}
	return states
}
