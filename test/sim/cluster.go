// Package sim is a cluster in memory, under a fake clock, on which certlet's
// real loops run. Years pass in milliseconds, and the same calls lead to the
// same passes in the same order.
//
// Nothing is resynced: a key gets a pass only if a Feed or the tracker queued
// it, or at the time that its last pass asked for. So a lost wake-up shows as
// work that is never done.
//
// There is no admission, defaulting or garbage collection. The only validation is that
// an immutable Secret keeps its data. Only Secrets have managedFields,
// and passes run one at a time. The end-to-end tests
// cover the rest.
package sim

import (
	"context"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/kube"
)

// maxPasses is how many passes one call may make before the loops count as restless.
const maxPasses = 20000

// epoch is a date that no test runs on, so that a look at the real clock shows.
var epoch = time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)

// T is the part of testing.T and rapid.T that a Cluster needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Program makes the loops of a process. It is called again after each crash.
type Program func(*kube.Cluster) []kube.Loop

// Pass is a pass that has ended.
type Pass struct {
	Loop string
	Key  kube.Key
	At   time.Time
	// Priority is the one that the key was queued with.
	Priority int
	// Deposed marks a pass that StepDeposed made.
	Deposed bool
	Err     error
}

// Cluster is an API server, a clock, and one process that runs a Program. No
// pass runs except within Run, Step, CrashAfter and StepDeposed.
type Cluster struct {
	Journal
	// OnWrite and OnPass, if set, see each write and each pass of the Program.
	OnWrite func(Change)
	OnPass  func(Pass)
	// ThinOutPolls doubles the interval of a key that keeps waking after the same
	// minute or more and writes nothing. An expired CA is looked at every minute,
	// which would be half a million passes in a simulated year.
	ThinOutPolls bool

	t       T
	now     time.Time
	server  *server
	program Program
	process *process
	// deposed is nil unless there has been a Pause.
	deposed *process

	heldLoops map[string]bool
	cachesLag bool
	gatesOpen bool
	refused   map[kube.Key]bool
}

// New starts program on an empty cluster.
func New(t T, program Program) *Cluster {
	c := &Cluster{
		t: t, now: epoch, program: program,
		heldLoops: map[string]bool{}, refused: map[kube.Key]bool{},
	}
	c.server = newServer(c.Now, c.announce)
	c.Crash()
	return c
}

// Now is the time on the fake clock.
func (c *Cluster) Now() time.Time { return c.now }

// Jump moves the clock on with no pass, as if the process had been frozen.
func (c *Cluster) Jump(d time.Duration) { c.now = c.now.Add(d) }

// Run lets the loops work for d. Passes take no time, and the clock jumps to
// each wake-up. Run(0) does all that is due now.
func (c *Cluster) Run(d time.Duration) {
	c.t.Helper()
	end := c.now.Add(d)
	for range maxPasses {
		if c.Step() {
			continue
		}
		wake := c.process.queue.nextWake(c.heldLoops)
		if wake.IsZero() || wake.After(end) {
			c.now = end
			return
		}
		c.now = wake
	}
	c.t.Fatalf("the loops never rest: at %s the queue holds %v", c.now, c.process.queue)
}

// Step makes the next pass that is due now, and reports whether there was one.
// The caches show a pass's writes only once it has ended.
func (c *Cluster) Step() bool {
	c.updateCaches()
	return c.step(c.process, c.heldLoops, c.updateCaches)
}

// step has p make a pass of a loop that is not held, and calls ended before OnPass.
func (c *Cluster) step(p *process, held map[string]bool, ended func()) bool {
	item, due := p.queue.take(held)
	if !due {
		return false
	}
	writes := p.writes
	ctx := log.IntoContext(context.Background(), logr.New(logSink{cluster: c, process: p, key: item.key}))
	result, err := p.loops[item.loop].Run(ctx, item.key)
	if p.dead() {
		return true
	}
	p.awaitGoroutines()
	p.queue.requeue(item, result, err, c.ThinOutPolls && p.writes == writes, c.renewalOf(item.key))
	ended()
	if c.OnPass != nil {
		c.OnPass(Pass{Loop: item.loop, Key: item.key, At: c.now, Priority: item.priority, Deposed: p == c.deposed, Err: err})
	}
	return true
}

// renewalOf is the renewal time of the Certificate with key's name, or zero. A pass returns only
// its first wake-up, so one that polls says nothing of the renewal that it would also wake for.
func (c *Cluster) renewalOf(key kube.Key) time.Time {
	crt, _ := c.server.objects[kube.Key{Kind: cmapi.CertificateKind, ObjectKey: key.ObjectKey}].(*cmapi.Certificate)
	if crt == nil || crt.Status.RenewalTime == nil {
		return time.Time{}
	}
	return crt.Status.RenewalTime.Time
}

// Idle reports whether a loop has seen every change, and has no pass due now.
func (c *Cluster) Idle(loop string) bool {
	c.updateCaches()
	return len(c.process.unseen) == 0 && !c.process.queue.hasDue(loop)
}

// Crash replaces the process with a new one, whose caches are up to date. It ends
// a deposed process too.
func (c *Cluster) Crash() {
	c.EndDeposed()
	c.process = c.startProcess()
}

// OpenGates is Crash, after which the cluster has the kinds behind every kube.Gate.
func (c *Cluster) OpenGates() {
	c.gatesOpen = true
	c.Crash()
}

// CrashAfter does what is due now, and crashes right after so many writes, even
// in the middle of a pass. If there are fewer, it crashes once they are made.
func (c *Cluster) CrashAfter(writes int) {
	p := c.process
	p.lastWrite = p.writes + writes
	for range maxPasses {
		if p.dead() || !c.Step() {
			break
		}
	}
	c.Crash()
}

// Restore replaces the cluster with a backup of itself, and starts a new process.
// Every object has a new UID and no status.
func (c *Cluster) Restore() {
	c.server.restore()
	c.Crash()
}

// Hold keeps a loop from making passes until release is called. Its queue still fills.
func (c *Cluster) Hold(loop string) (release func()) {
	c.t.Helper()
	if c.process.loops[loop] == nil {
		c.t.Fatalf("there is no loop %q", loop)
	}
	c.heldLoops[loop] = true
	return func() { delete(c.heldLoops, loop) }
}

// HoldCaches keeps all further changes from the caches and watches until release is called.
func (c *Cluster) HoldCaches() (release func()) {
	c.updateCaches()
	c.cachesLag = true
	return func() { c.cachesLag = false }
}

func (c *Cluster) updateCaches() {
	if !c.cachesLag {
		c.process.catchUp()
	}
}

// announce puts a change on its way to the caches of each process.
func (c *Cluster) announce(change Change) {
	for _, p := range []*process{c.process, c.deposed} {
		if p != nil {
			p.unseen = append(p.unseen, change)
		}
	}
}
