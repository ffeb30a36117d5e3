// Package lease keeps two certlet processes from writing at once.
//
// Leader election alone does not: a leader that was paused learns that it has lost
// its Lease only at the renew deadline, and its controllers run until then. So a
// process reaches the cluster through a fenced configuration, which holds each write
// back until the process is sure to be alone. A replica gets that from a [Lock], and
// `certlet run --once` from [StandIn].
//
// No write ever depends on a comparison of a time in the Lease with this machine's clock.
//
// [FindController] tells a command whether any controller is running.
package lease

import (
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

// Options name the Lease, and give the durations of leader election.
type Options struct {
	Namespace, Name                      string
	Duration, RenewDeadline, RetryPeriod time.Duration
}

func (o Options) describe() string { return o.Namespace + "/" + o.Name }

// safeAge is how long after a renewal was sent its sender may begin a write. The rest
// of the Lease's duration is left for that write to arrive.
func (o Options) safeAge() time.Duration {
	// A Lease holds its duration in whole seconds. A standby also compares renewals by the
	// second, so it may count from one that was sent up to a second earlier. Half is the
	// least, or the holder of a one-second Lease could never write.
	stored := o.Duration.Truncate(time.Second)
	return min(o.RenewDeadline, max(stored-time.Second, stored/2))
}

// connect returns a client for the Lease, and a new name to hold it under.
func connect(config *rest.Config, o Options) (_ coordinationv1client.LeasesGetter, identity string, _ error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, "", err
	}
	config = rest.AddUserAgent(rest.CopyConfig(config), "leader-election")
	config.Timeout = max(o.RenewDeadline/2, time.Second) // one request that hangs must leave time for another
	leases, err := coordinationv1client.NewForConfig(config)
	return leases, host + "_" + string(uuid.NewUUID()), err
}
