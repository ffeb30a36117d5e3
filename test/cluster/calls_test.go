//go:build cluster

package cluster

import (
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/certlet/certlet/test/harness"
)

// callPause leaves room for a dozen callers on two cores.
const callPause = 200 * time.Millisecond

// A route is one way that calls take, from a client to a Service.
type route struct {
	name string
	call func() error
}

// calls are made without a break, by a caller for each named route.
type calls map[string]*harness.Caller

// keepCalling logs the counts when t ends.
func keepCalling(t *testing.T, routes ...route) calls {
	t.Helper()
	callers := calls{}
	for _, r := range routes {
		callers[r.name] = harness.KeepCalling(t, callPause, r.call)
		t.Cleanup(func() { t.Logf("%s: %s", r.name, callers[r.name].Stop()) })
	}
	return callers
}

// wantNoFailures fails t if any call so far has failed, for whatever reason.
func (c calls) wantNoFailures(t *testing.T, when string) {
	t.Helper()
	for name, caller := range c {
		caller.WaitCalls(t, 3)
		if tally := caller.Tally(); tally.Failures > 0 {
			t.Errorf("%s, %s: %s", when, name, tally)
		}
	}
}

// refusedCertificate matches what a client says of a server that it does not trust, and what
// it hears from a server that does not trust it.
var refusedCertificate = regexp.MustCompile(`x509: certificate signed by unknown authority|remote error: tls: unknown certificate authority`)

// keepCallingControl is [keepCalling] for calls that are meant to fail. It counts only
// refused certificates, so that a control cannot pass for another reason.
func keepCallingControl(t *testing.T, routes ...route) calls {
	t.Helper()
	var filtered []route
	for _, r := range routes {
		filtered = append(filtered, route{r.name + " (control)", func() error {
			if err := r.call(); err != nil && refusedCertificate.MatchString(err.Error()) {
				return err
			}
			return nil
		}})
	}
	return keepCalling(t, filtered...)
}

// wantFailures waits until several calls on each route have failed, and stops them.
func (c calls) wantFailures(t *testing.T) {
	t.Helper()
	for name, caller := range c {
		harness.Eventually(t, "calls to fail: "+name, func() error {
			if tally := caller.Tally(); tally.Failures < 3 {
				return errors.New(tally.String())
			}
			return nil
		})
		caller.Stop()
	}
}
