package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/schedule"
)

// Pass is one reconciliation of one key.
type Pass[M any] struct {
	Key Key
	// Now is the time of every decision in the pass.
	Now time.Time

	loop   *loop[M]
	state  *keyState[M]
	result Result
	// loaded is the object of the key, once Load has found it.
	loaded client.Object

	// What this pass has used or recorded, which loop.finish keeps as the key's state.
	recalled       bool
	unfinished     bool
	writes         writeLog
	stableMessages stableMessages
	warnings       []warning
}

// Load reads the object of the pass's key, and reports whether it exists. The
// read is not tracked: the controller's Feeds watch its own kind.
func (p *Pass[M]) Load(ctx context.Context, obj client.Object) (found bool, err error) {
	err = p.loop.cluster.Get(Untracked(ctx), p.Key.ObjectKey, obj)
	if err == nil {
		p.loaded = obj
	}
	return err == nil, client.IgnoreNotFound(err)
}

// Recall returns the key's memory, which is new if the last pass did not recall it or
// was about an object with another UID. The memory is lost in a restart, so correctness
// must not depend on it.
func (p *Pass[M]) Recall(uid types.UID) *M {
	if p.state.memory == nil || p.state.uid != uid {
		p.loop.dropMemory(p.state)
		p.state.memory, p.state.uid = new(M), uid
	}
	p.recalled = true
	return p.state.memory
}

// Forget drops the key's memory and what the pass has read so far. It is for a
// pass that finds out only by reading that its key needs no more passes.
func (p *Pass[M]) Forget() {
	p.recalled = false
	p.loop.tracker.forget(p.Key)
}

// WakeAt asks for another pass no later than each of the times that is not zero.
func (p *Pass[M]) WakeAt(times ...time.Time) {
	p.result.Wake = schedule.Earliest(p.result.Wake, schedule.Earliest(times...))
}

// SetPriority is for the pass that WakeAt asks for.
func (p *Pass[M]) SetPriority(priority int) { p.result.Priority = &priority }

// Enqueue asks for a pass of another key.
func (p *Pass[M]) Enqueue(key Key) { p.loop.queue.Add(key) }
