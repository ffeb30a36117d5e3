package schedule

import (
	"fmt"
	"testing"
	"time"
)

func TestJitterSpreadsSimilarIDs(t *testing.T) {
	perMinute := map[time.Duration]int{}
	for n := range 600 {
		perMinute[JitterOf(fmt.Sprint("uid-", n)).Shorten(time.Hour)/time.Minute]++
	}
	for minute := time.Duration(54); minute < 60; minute++ {
		if got := perMinute[minute]; got < 70 || got > 130 {
			t.Errorf("%d of 600 hourly timers end in minute %d, want about 100", got, int(minute))
		}
	}
}
