package manager

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/test/harness"
)

func TestMemoryIsReturnedOnceAfterABurst(t *testing.T) {
	returned := func(want uint32) func() error {
		return func() error {
			var stats runtime.MemStats
			if runtime.ReadMemStats(&stats); stats.NumForcedGC != want {
				return errors.New("the count of forced collections differs")
			}
			return nil
		}
	}
	var activity kube.Activity
	done := activity.Begin()
	runtime.KeepAlive(make([]byte, burstBytes))
	go func() { _ = memoryTrimmer{&activity}.Start(t.Context()) }()

	harness.Consistently(t, time.Second, "work is not interrupted", returned(0))
	done()
	harness.Eventually(t, "memory to be returned", returned(1))
	harness.Consistently(t, 2*time.Second, "it is not returned again", returned(1))
}

func TestGarbageGrowsLessThanALargeHeap(t *testing.T) {
	for live, want := range map[uint64]int{0: 33, 20 << 20: 33, 5 * maxGarbage: 20, 1 << 30: 10} {
		if got := gcPercent(live); got != want {
			t.Errorf("with %d live bytes got GOGC=%d, want %d", live, got, want)
		}
	}
}
