package lease

import "time"

// instant is a reading of both of the machine's clocks, since neither will do alone:
// the monotonic one stops while the machine is suspended, and the wall clock can be
// set back.
type instant struct {
	wall      time.Time
	monotonic time.Duration
}

var processStart = time.Now()

func readClocks() instant {
	now := time.Now()
	// Round(0) drops the monotonic reading, which Sub would otherwise prefer.
	return instant{wall: now.Round(0), monotonic: now.Sub(processStart)}
}

// since is the longer of the two clocks' answers. If the wall clock was merely set
// forward, writes wait for the next renewal.
func (i instant) since(earlier instant) time.Duration {
	return max(i.wall.Sub(earlier.wall), i.monotonic-earlier.monotonic)
}
