package manager

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/certlet/certlet/internal/kube"
)

const (
	// gcPercent lets the heap grow by a third between collections, where Go's default
	// lets it double. certlet mostly waits, so it has CPU to spare.
	gcPercent = 33
	// A burst of work is one that allocates burstBytes, and is over after burstGap without any.
	burstBytes = 16 << 20
	burstGap   = 2 * time.Second
)

// memoryTrimmer returns free heap to the operating system after each burst of work, the
// first of which is at start. Go's runtime would otherwise keep that memory for a long
// time.
type memoryTrimmer struct{ activity *kube.Activity }

// NeedLeaderElection is false: a standby replica also allocates much at its start.
func (memoryTrimmer) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (t memoryTrimmer) Start(ctx context.Context) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var returnedAt uint64
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(allocated)
		if total := allocated[0].Value.Uint64(); total-returnedAt >= burstBytes && t.activity.IdleFor(burstGap) {
			debug.FreeOSMemory()
			returnedAt = total
		}
	}, time.Second)
	return nil
}
