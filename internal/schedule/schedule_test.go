package schedule

import (
	"testing"
	"time"
)

func TestBackoffDoublesUpToItsMaximum(t *testing.T) {
	backoff := Backoff{Min: time.Hour, Max: 30 * time.Hour}
	for failures, hours := range map[int]float64{1: 1, 2: 2, 5: 16, 6: 30, 1 << 30: 30} {
		if got := backoff.After(failures); got.Hours() != hours {
			t.Errorf("after %d failures the wait is %s, want %vh", failures, got, hours)
		}
	}
}
