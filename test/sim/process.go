package sim

import (
	"context"
	"runtime"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

// process is all that a crash loses.
type process struct {
	cluster *kube.Cluster
	caches  []*objectCache
	queue   *queue
	loops   map[string]kube.Loop
	// unseen are the changes that have yet to reach the caches.
	unseen []Change

	writes int
	// lastWrite, if not zero, is the number of the write after which the process is dead.
	lastWrite int
}

// startProcess starts the Program, with caches that are up to date.
func (c *Cluster) startProcess() *process {
	objects, metadata := newCaches(c.server)
	p := &process{caches: []*objectCache{objects, metadata}, queue: newQueue(c.Now), loops: map[string]kube.Loop{}}
	api := apiClient{server: c.server, write: func(key kube.Key, write func() error) error { return c.writeAs(p, key, write) }}
	conn := kube.Connection{
		Writer: api, Live: api, Objects: objects, Metadata: metadata, Recorder: recorder{cluster: c, process: p}, Now: c.Now,
	}
	if c.gatesOpen {
		conn.MayList = func(context.Context, client.Object) (bool, error) { return true, nil }
	}
	p.cluster = kube.Connect(conn)
	for _, loop := range c.program(p.cluster) {
		name := loop.Settings().Name
		p.loops[name] = loop
		loop.Start(context.Background(), loopQueue{p.queue, name})
	}
	p.awaitGoroutines()
	return p
}

func (p *process) dead() bool { return p.lastWrite > 0 && p.writes >= p.lastWrite }

// catchUp shows the caches and watches the unseen changes of these kinds, or of all.
func (p *process) catchUp(kinds ...string) {
	changes := p.unseen
	p.unseen = nil
	for _, change := range changes {
		if len(kinds) > 0 && !slices.Contains(kinds, change.Key.Kind) {
			p.unseen = append(p.unseen, change)
			continue
		}
		for _, cache := range p.caches {
			cache.observe(change)
		}
	}
}

// awaitGoroutines waits for the work that loops do outside passes, such as
// starting a watch or making a slow key.
func (p *process) awaitGoroutines() {
	for !p.cluster.Activity.IdleFor(0) {
		runtime.Gosched()
	}
}
