package manager

import (
	"cmp"
	"errors"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/version"
)

// process is a manager with all of certlet added to it, not yet started.
type process struct {
	manager manager.Manager
	cluster *kube.Cluster
	mode    kube.Mode
	// ready is closed by readiness.
	ready <-chan struct{}
}

// newProcess makes every client from config, so that a fence in it covers them all.
// With a nil lock the controllers start with no election.
func newProcess(config *rest.Config, lock *lease.Lock, logger logr.Logger, o Options) (*process, error) {
	var cluster *kube.Cluster // made before any cache starts
	warn := func(obj runtime.Object, fault *problem.Problem) { cluster.Events.Warn(obj, fault) }
	mgr, err := manager.New(config, manager.Options{
		Scheme:   kube.Scheme(),
		Logger:   logger,
		Cache:    kube.CacheOptions(o.served()),
		NewCache: kube.SkipUnreadable(warn),
		Metrics:  metricsserver.Options{BindAddress: o.MetricsAddress},

		LeaderElection:                      lock != nil,
		LeaderElectionResourceLockInterface: lock,
		LeaderElectionID:                    install.Name, // names the election in metrics
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       &o.LeaseDuration,
		RenewDeadline:                       &o.RenewDeadline,
		RetryPeriod:                         &o.RetryPeriod,
	})
	if err != nil {
		return nil, err
	}
	if lock != nil {
		lock.LockConfig.EventRecorder = mgr.GetEventRecorderFor(lock.Identity()) //nolint:staticcheck,nolintlint // the lock takes only the older kind of recorder
	}
	cluster, err = kube.NewCluster(mgr, o.served())
	if err != nil {
		return nil, err
	}
	monitor, err := mode.New(config, o.Mode, cluster.Events)
	if err != nil {
		return nil, err
	}
	ready := make(chan struct{})
	err = errors.Join(
		mgr.Add(monitor),
		mgr.Add(readiness{mgr.GetClient(), monitor, o.InstallCRDs, ready}),
		mgr.Add(memoryTrimmer{&cluster.Activity}),
		addControllers(mgr, cluster, monitor, o),
	)
	if err != nil {
		return nil, err
	}
	started := []any{"version", version.String(), "mode", o.Mode.Mode}
	if module, mode := version.FIPSModule(), version.CurrentFIPSMode(); module != "" || mode != version.FIPSOff {
		started = append(started, "fips140", mode, "fipsModule", cmp.Or(module, "none"))
	}
	logger.Info("starting", started...)
	return &process{mgr, cluster, monitor, ready}, nil
}
