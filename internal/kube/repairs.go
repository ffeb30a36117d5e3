package kube

import (
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/problem"
)

// A repair is a write that undoes another writer's change. Two controllers that
// each undo the other's would otherwise write as fast as the API server allows.

const (
	// freeRepairs is how many repairs in quick succession are made at once.
	freeRepairs = 8
	// RepairInterval is the pace of repairs after that.
	RepairInterval = 3 * time.Second
	// fightWarningInterval is the pace at which one fight is reported.
	fightWarningInterval = 5 * time.Minute
)

// RepairLimiter paces the repairs of one object.
type RepairLimiter interface {
	// Delay returns how long a repair must wait. If that is zero, it counts the repair.
	Delay(now time.Time) time.Duration
	// Idle reports whether the repairs so far no longer count.
	Idle(now time.Time) bool
}

// tokenBucket allows freeRepairs at once, and gains one back each RepairInterval.
type tokenBucket struct{ fullAt time.Time }

func (b *tokenBucket) Delay(now time.Time) time.Duration {
	if b.Idle(now) {
		b.fullAt = now
	}
	if delay := b.fullAt.Sub(now) - (freeRepairs-1)*RepairInterval; delay > 0 {
		return delay
	}
	b.fullAt = b.fullAt.Add(RepairInterval)
	return 0
}

func (b *tokenBucket) Idle(now time.Time) bool { return b.fullAt.Before(now) }

// repairs holds a controller's recent fights. They outlive the rest of a key's
// state, since the other writer may be deleting the very object of the key.
type repairs struct {
	newLimiter func() RepairLimiter

	mu     sync.Mutex
	fights map[fightID]*fight
}

type fightID struct {
	key    Key
	object string
}

// fight is the recent repairs of one object. Once looked up it needs no lock: only the
// passes of one key use it, and they never run at once.
type fight struct {
	limiter RepairLimiter
	warned  time.Time
}

func (r *repairs) delay(id fightID, now time.Time) (*fight, time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.fights, func(_ fightID, f *fight) bool { return f.limiter.Idle(now) })
	f := r.fights[id]
	if f == nil {
		f = &fight{limiter: new(tokenBucket)}
		if r.newLimiter != nil {
			f.limiter = r.newLimiter()
		}
		if r.fights == nil {
			r.fights = map[fightID]*fight{}
		}
		r.fights[id] = f
	}
	return f, f.limiter.Delay(now)
}

// RepairDelay must be called before each repair. object is any name that tells the
// repaired object from the others that this key's passes write. Zero means go ahead.
// Otherwise the repair must wait that long, and a pass is queued for then.
func (p *Pass[M]) RepairDelay(object string) time.Duration {
	_, delay := p.repair(object)
	return delay
}

// AsAskedBy names an object for RepairDelay or MayRepair, in a controller that does not
// remember what it wrote. Each version of asker has its own count, so that to follow many
// quick edits is no fight.
func AsAskedBy(asker metav1.Object, object string) string {
	return object + "/" + asker.GetResourceVersion()
}

// MayRepair is RepairDelay for a controller with no condition to show a fight
// in. While repairs wait, subject now and then gets the Warning from contested.
func (p *Pass[M]) MayRepair(object string, subject client.Object, contested func() *problem.Problem) bool {
	if p.state.refused {
		return true // a retry is no fight, and its backoff paces it
	}
	f, delay := p.repair(object)
	if delay > 0 && p.Now.Sub(f.warned) >= fightWarningInterval {
		f.warned = p.Now
		p.loop.cluster.Events.Warn(subject, contested())
	}
	return delay == 0
}

func (p *Pass[M]) repair(object string) (*fight, time.Duration) {
	f, delay := p.loop.repairs.delay(fightID{p.Key, object}, p.Now)
	if delay > 0 {
		p.WakeAt(p.Now.Add(delay))
	}
	return f, delay
}
