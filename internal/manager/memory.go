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
	// Between collections the heap may grow by a third, where Go's default lets it double.
	// certlet mostly waits, so it has CPU to spare. The heap of a large fleet is nearly all
	// cache, and grows by maxGarbage only, or by a tenth if that is more.
	minGCPercent, maxGCPercent = 10, 33
	maxGarbage                 = 19 << 20
	// A burst of work is one that allocates burstBytes, and is over after burstGap without any.
	burstBytes = 16 << 20
	burstGap   = 2 * time.Second
)

// memoryTrimmer paces garbage collection, and returns free heap to the operating system
// after each burst of work, the first of which is at start. Go's runtime would otherwise
// keep that memory for a long time.
type memoryTrimmer struct{ activity *kube.Activity }

// NeedLeaderElection is false: a standby replica also allocates much at its start.
func (memoryTrimmer) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (t memoryTrimmer) Start(ctx context.Context) error {
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var returnedAt uint64
	var percent int
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(heap)
		allocated, live := heap[0].Value.Uint64(), heap[1].Value.Uint64()
		if wanted := gcPercent(live); wanted != percent && os.Getenv("GOGC") == "" {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		if allocated-returnedAt >= burstBytes && t.activity.IdleFor(burstGap) {
			debug.FreeOSMemory()
			returnedAt = allocated
		}
	}, time.Second)
	return nil
}

// gcPercent is GOGC for a heap with so many live bytes.
func gcPercent(live uint64) int {
	return int(min(max(100*maxGarbage/max(live, 1), minGCPercent), maxGCPercent))
}
