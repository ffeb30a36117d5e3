// Package manager puts certlet's controllers together and runs them.
package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/version"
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
	if o.Once {
		o.LeaderElection, o.MetricsAddress, o.HealthAddress = false, off, off
	}
	var cluster *kube.Cluster // made before any cache starts
	warn := func(obj runtime.Object, fault *problem.Problem) { cluster.Events.Warn(obj, fault) }
	mgr, err := manager.New(config, manager.Options{
		Scheme:                        kube.Scheme(),
		Logger:                        logger,
		Cache:                         kube.CacheOptions(o.served()),
		NewCache:                      kube.SkipUnreadable(warn),
		Metrics:                       metricsserver.Options{BindAddress: o.MetricsAddress},
		LeaderElection:                o.LeaderElection,
		LeaderElectionID:              install.Name,
		LeaderElectionNamespace:       o.Namespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &o.LeaseDuration,
		RenewDeadline:                 &o.RenewDeadline,
		RetryPeriod:                   &o.RetryPeriod,
	})
	if err != nil {
		return err
	}
	cluster, err = kube.NewCluster(mgr, o.served())
	if err != nil {
		return err
	}
	monitor, err := mode.New(config, o.Mode, cluster.Events)
	if err != nil {
		return err
	}
	ready := make(chan struct{})
	err = errors.Join(
		mgr.Add(monitor),
		mgr.Add(readiness{mgr.GetClient(), monitor, o.InstallCRDs, ready}),
		mgr.Add(memoryTrimmer{&cluster.Activity}),
		addControllers(mgr, cluster, monitor, o),
	)
	if err != nil {
		return err
	}
	stopProbes, err := serveProbes(o.HealthAddress, ready)
	if err != nil {
		return err
	}
	defer stopProbes()

	logger.Info("starting", "version", version.String(), "mode", o.Mode.Mode)
	if o.Once {
		return runOnce(ctx, mgr, cluster, monitor)
	}
	err = mgr.Start(ctx)
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil && err.Error() == leaseLostMessage:
		logger.Info("lost the leader's Lease; starting again once the API server answers")
		return awaitAPIServer(ctx, config)
	default:
		return err
	}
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
