// Package manager puts certlet's controllers together and runs them.
package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/certlet/certlet/internal/lease"
)

const (
	// off is the address of a server that is not to run.
	off = "0"
	// leaseLostMessage is the text of controller-runtime's error for a lost Lease, which
	// has no sentinel value.
	leaseLostMessage = "leader election lost"
)

// ErrLeaseLost means that this process was the leader and lost its Lease. It must not
// act again, since another replica may have made its memory out of date. The API server
// is reachable by then, so a new process can start.
var ErrLeaseLost = errors.New("the leader's Lease was lost")

// Run runs the controllers until ctx ends or, with Once, until they are at rest.
func Run(ctx context.Context, config *rest.Config, logger logr.Logger, o Options) error {
	// As in Kubernetes' own controllers. The API server would otherwise gzip each event of a watch
	// that began with a list, and the client would hold a decompressor for each such watch.
	config = rest.CopyConfig(config)
	config.DisableCompression = true
	if o.Once {
		return runAsStandIn(ctx, config, logger, o)
	}
	return runAsReplica(ctx, config, logger, o)
}

// runAsReplica acts for as long as this process is the leader.
func runAsReplica(ctx context.Context, config *rest.Config, logger logr.Logger, o Options) error {
	leading, depose := context.WithCancel(ctx)
	defer depose()
	var lock *lease.Lock
	if o.LeaderElection {
		var err error
		if lock, err = lease.NewLock(config, o.lease(), depose); err != nil {
			return err
		}
		config = lock.Fence(config)
	}
	p, err := newProcess(config, lock, logger, o)
	if err != nil {
		return err
	}
	stopProbes, err := serveProbes(o.HealthAddress, p.ready)
	if err != nil {
		return err
	}
	defer stopProbes()

	err = p.manager.Start(leading)
	switch {
	case ctx.Err() != nil:
		return nil
	case leading.Err() != nil, err != nil && err.Error() == leaseLostMessage:
		logger.Info("lost the leader's Lease; starting again once the API server answers")
		return awaitAPIServer(ctx, config)
	default:
		return err
	}
}

// runAsStandIn acts in the place of a leader, until the controllers are at rest.
func runAsStandIn(ctx context.Context, config *rest.Config, logger logr.Logger, o Options) error {
	o.MetricsAddress = off
	work := func(ctx context.Context, config *rest.Config) error {
		p, err := newProcess(config, nil, logger, o)
		if err != nil {
			return err
		}
		return runOnce(ctx, p.manager, p.cluster, p.mode)
	}
	if !o.LeaderElection {
		return work(ctx, config)
	}
	return lease.StandIn(logr.NewContext(ctx, logger), config, o.lease(), work)
}

// awaitAPIServer waits for an API server outage to end. Exiting instead would add the
// kubelet's restart backoff of up to five minutes to the outage, and a webhook that is
// down can keep a new pod from starting at all.
func awaitAPIServer(ctx context.Context, config *rest.Config) error {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return fmt.Errorf("after losing the leader's Lease: %w", err)
	}
	stopped := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		return server.RESTClient().Get().AbsPath("/readyz").Timeout(5*time.Second).Do(ctx).Error() == nil, nil
	})
	if stopped != nil {
		return nil //nolint:nilerr // asked to stop
	}
	return ErrLeaseLost
}
