package lease

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errSuperseded = errors.New("another process has taken the Lease")

// Lock is client-go's lock for leader election, and learns from the elector's own
// requests whether this replica is sure to be the leader.
type Lock struct {
	resourcelock.LeaseLock
	tenure  *tenure
	deposed func()
	// superseded tells that another process has had the Lease. Only the elector's
	// goroutine uses it.
	superseded bool
}

// NewLock returns a replica's lock. It calls deposed, perhaps more than once, when it
// finds that another process has had the Lease since this one took it. The elector
// would go on trying until the renew deadline.
func NewLock(config *rest.Config, o Options, deposed func()) (*Lock, error) {
	leases, identity, err := connect(config, o)
	if err != nil {
		return nil, err
	}
	return newLock(leases, identity, o, deposed), nil
}

func newLock(leases coordinationv1client.LeasesGetter, identity string, o Options, deposed func()) *Lock {
	return &Lock{
		LeaseLock: resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name},
			Client:     leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		tenure: newTenure(o), deposed: deposed,
	}
}

// Fence returns a copy of config whose writes wait while this replica, having led, is
// not sure that it still does. A standby's writes go ahead: it runs no controller, and
// must apply CRDs to become ready.
func (l *Lock) Fence(config *rest.Config) *rest.Config { return fenced(config, l.awaitTurn) }

func (l *Lock) awaitTurn(ctx context.Context) error {
	for {
		renewal := l.tenure.renewal() // before the standing, so that none is missed
		if standing := l.tenure.standing(); standing == held || standing == neverHeld {
			return nil
		}
		select {
		case <-renewal:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Get ends the tenure if another process has had the Lease, even one that has given it up
// again. The elector would take such a Lease back as if it were renewing it, and the
// controllers would go on from what they knew before the other's writes.
func (l *Lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	standing := l.tenure.standing()
	taken := err == nil && record.HolderIdentity != l.Identity() && standing != neverHeld
	mayHaveBeenTaken := apierrors.IsNotFound(err) && standing == inDoubt
	if taken || mayHaveBeenTaken {
		l.superseded = true
		l.tenure.end()
		l.deposed()
	}
	return record, raw, err
}

// Create takes a Lease that does not exist.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.LeaseLock.Create)
}

// Update takes, renews or gives up the Lease.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.LeaseLock.Update)
}

func (l *Lock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	switch {
	case l.superseded:
		// This includes a release: an elector that is stopped right after a pause still takes
		// itself for the leader, and would give up its successor's Lease.
		return errSuperseded
	case record.HolderIdentity == l.Identity():
		return l.tenure.renew(func() error { return send(ctx, record) })
	default:
		l.tenure.end()
		return send(ctx, record)
	}
}
