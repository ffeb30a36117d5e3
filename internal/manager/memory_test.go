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
