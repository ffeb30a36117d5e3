// Package kube is what certlet's controllers share for talking to a cluster:
// small caches, watches, and the one reconcile loop. It knows which objects and
// annotations are worth caching, and decides nothing about a certificate.
package kube

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Controller describes one controller to the reconcile loop. M is what a pass
// leaves in memory for the next pass of the same key.
//
// The loop does for every controller what each would otherwise have to remember:
//
//   - It queues a key again when anything changes that its last pass read, or a Signal
//     that it awaited is raised.
//   - It fails a read that is older than the key's own last write.
//   - It sends each lasting Warning once, with a message that stays the same.
//   - It warns of a failure that the pass returns and does not warn of itself.
//   - It slows a fight with another writer down.
//   - It keeps each key's memory until a pass succeeds without calling Recall.
type Controller[M any] struct {
	// Name is the value of the `controller` label in metrics and in the log, so
	// it does not change between releases.
	Name string
	// Workers is how many passes of one namespace can run at once; zero means one. The
	// cluster-scoped keys count as one namespace. There are further workers for the others.
	Workers int

	// Feeds queue the keys that the controller reconciles.
	Feeds []Feed
	// Reads has an empty object of each other kind that a pass reads. To read a
	// kind that is not listed is an error, since its changes would go unnoticed.
	Reads     []client.Object
	Reconcile func(context.Context, *Pass[M]) error
	// Optional has the further feeds and reads for kinds that many clusters lack.
	Optional []Optional

	// Backlog, if set, is kept up to date with the keys that the loop has yet to get to.
	Backlog *Backlog
	// Release, if set, is given each memory that the loop drops.
	Release func(*M)
	// NewRepairLimiter, if set, replaces the usual pace of repairs.
	NewRepairLimiter func() RepairLimiter
}

// NoMemory is the memory of a controller that needs none.
type NoMemory struct{}

// Loop is a Controller that is ready to run. Register runs it under a manager.
type Loop interface {
	// Start begins to fill the queue. It does not block.
	Start(context.Context, WorkQueue)
	// Run makes one pass. No two passes of one key may run at once.
	Run(context.Context, Key) (Result, error)
	Settings() Settings
}

// Settings are what a Loop asks of whatever runs it.
type Settings struct {
	Name    string
	Workers int
}

// Result is when a pass wants the next one, if nothing changes before then.
type Result struct {
	// Wake is zero for never.
	Wake time.Time
	// Priority is nil to keep the one that the key was queued with.
	Priority *int
}

// ErrDeferred ends a pass that has put its work off with Pass.WakeAt. It is not
// a failure, and all that the loop holds for the key stays as it was.
var ErrDeferred = errors.New("the pass is deferred")

type loop[M any] struct {
	Controller[M]
	cluster *Cluster
	queue   Queue
	tracker *tracker
	repairs repairs

	mu     sync.Mutex
	states map[Key]*keyState[M]
}

// keyState is what the loop holds for one key between passes.
type keyState[M any] struct {
	memory *M
	// uid is that of the object which the memory is about.
	uid            types.UID
	written        versions
	stableMessages stableMessages
	warnings       warnings
	awaited        []*Signal
	// refused tells that the last pass ended in a write that the API server refused.
	refused bool
}

// Loop makes the controller's loop.
func (d Controller[M]) Loop(c *Cluster) Loop {
	reads := d.Reads
	for _, part := range d.Optional {
		reads = slices.Concat(reads, part.Reads)
	}
	return &loop[M]{
		Controller: d, cluster: c, tracker: newTracker(reads),
		repairs: repairs{newLimiter: d.NewRepairLimiter}, states: map[Key]*keyState[M]{},
	}
}

func (l *loop[M]) Settings() Settings { return Settings{l.Name, l.Workers} }

func (l *loop[M]) Start(ctx context.Context, queue WorkQueue) {
	l.queue = Queue{queue: queue, backlog: l.Backlog, priority: Normal, remembers: l.remembers}
	for _, feed := range slices.Concat(l.tracker.feeds(l.cluster, l.Reads), l.Feeds) {
		feed(ctx, l.queue)
	}
	for _, part := range l.Optional {
		part.whenDue(l.cluster, slices.Concat(l.tracker.feeds(l.cluster, part.Reads), part.Feeds))(ctx, l.queue)
	}
}

func (l *loop[M]) Run(ctx context.Context, key Key) (Result, error) {
	pass := &Pass[M]{Key: key, Now: l.cluster.Now(), loop: l, state: l.stateOf(key)}
	l.Backlog.begin(key)
	l.tracker.forget(key)
	self := waiter{l.queue.queue, key}
	for _, signal := range pass.state.awaited {
		signal.leave(self)
	}
	pass.state.awaited = nil
	observer := &observer{
		track: func(read Key) error { return l.tracker.add(key, read) },
		await: func(signal *Signal) {
			signal.join(self)
			pass.state.awaited = append(pass.state.awaited, signal)
		},
		writes: &pass.writes,
	}
	pass.writes.earlier = pass.state.written

	err := l.Reconcile(context.WithValue(ctx, observerKey{}, observer), pass)

	l.finish(pass, err)
	if errors.Is(err, ErrDeferred) {
		err = nil
	}
	l.Backlog.end(key, passEnd{began: pass.Now, ended: l.cluster.Now(), err: err, wrote: len(pass.writes.own) > 0, unfinished: pass.unfinished})
	l.cluster.passListeners.notify(l.queue.queue)
	return pass.result, err
}

// finish replaces the key's state with the writes, messages, warnings and memory that
// the pass has recorded or used. A pass that ended in an error may not have got that
// far, so the earlier state is kept as well.
func (l *loop[M]) finish(pass *Pass[M], err error) {
	state, complete := pass.state, err == nil
	state.refused = !complete && !IsRace(err) && len(pass.writes.refused) > 0
	if !complete && !errors.Is(err, ErrDeferred) {
		pass.warnOfFailure(err)
	}
	if !IsRace(err) && (complete || len(pass.warnings) > 0) {
		pass.sendWarnings(!complete)
	}
	if complete {
		state.written, state.stableMessages = nil, nil
	}
	for _, write := range pass.writes.own {
		state.written.set(write.object, write.version)
	}
	if state.stableMessages == nil {
		state.stableMessages = pass.stableMessages
	} else {
		maps.Copy(state.stableMessages, pass.stableMessages)
	}
	if complete && !pass.recalled {
		l.dropMemory(state)
	}
	if state.memory == nil && !state.refused && len(state.written)+len(state.stableMessages)+len(state.warnings)+len(state.awaited) == 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.states, pass.Key)
	}
}

func (l *loop[M]) dropMemory(state *keyState[M]) {
	if state.memory != nil && l.Release != nil {
		l.Release(state.memory)
	}
	state.memory = nil
}

func (l *loop[M]) stateOf(key Key) *keyState[M] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.states[key] == nil {
		l.states[key] = new(keyState[M])
	}
	return l.states[key]
}

func (l *loop[M]) remembers(key Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.states[key] != nil
}
