package lease

import (
	"cmp"
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// StandIn calls work in the place of a leader that is dead or absent, with a fenced copy
// of config. It returns a *LeaderError if a leader is alive or comes to life.
//
// It holds the Lease meanwhile, so that a replica that starts stays a standby. Unlike a
// replica it goes on if the Lease cannot be written, since that may be the very outage
// that it is to repair. Then it reads the Lease before each write, and gives way.
func StandIn(ctx context.Context, config *rest.Config, o Options, work func(context.Context, *rest.Config) error) error {
	leases, identity, err := connect(config, o)
	if err != nil {
		return err
	}
	s := &standIn{Options: o, leases: leases.Leases(o.Namespace), identity: identity + "_once", tenure: newTenure(o)}
	return s.run(ctx, func(ctx context.Context) error { return work(ctx, fenced(config, s.awaitTurn)) })
}

type standIn struct {
	Options
	leases   coordinationv1client.LeaseInterface
	identity string
	tenure   *tenure

	// abandoned is the Lease as its last holder left it.
	abandoned sign
	// giveWay stops the work.
	giveWay context.CancelCauseFunc
}

func (s *standIn) run(ctx context.Context, work func(context.Context) error) error {
	if err := s.outwaitHolder(ctx); err != nil {
		return err
	}
	var leader *LeaderError
	if err := s.claim(ctx); errors.As(err, &leader) {
		return leader
	} else if err != nil {
		log.FromContext(ctx).Info("cannot take the Lease; going on without it, until a leader appears", "lease", s.describe(), "cause", err.Error())
	}

	ctx, s.giveWay = context.WithCancelCause(ctx)
	// The Lease is kept through an interrupt, until the work has made its last write.
	keeping, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	var keeper wait.Group
	keeper.StartWithContext(keeping, s.keep)
	err := work(ctx)
	s.giveWay(nil)
	stopKeeping()
	keeper.Wait()
	s.release(context.WithoutCancel(ctx))

	if errors.As(context.Cause(ctx), &leader) {
		leader.Interrupted = true
		return leader
	}
	return err
}

// claim takes or renews the Lease.
func (s *standIn) claim(ctx context.Context) error {
	lease, err := s.readIfAlone(ctx)
	if err != nil {
		return err
	}
	err = s.tenure.renew(func() (err error) {
		if lease == nil {
			_, err = s.leases.Create(ctx, s.claimed(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: s.Name}}), metav1.CreateOptions{})
		} else {
			_, err = s.leases.Update(ctx, s.claimed(lease), metav1.UpdateOptions{})
		}
		return err
	})
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		// A standby has been waiting for the same expiry, and may have come first.
		_, leader := s.readIfAlone(ctx)
		return cmp.Or(leader, err)
	}
	return err
}

func (s *standIn) claimed(lease *coordinationv1.Lease) *coordinationv1.Lease {
	now, spec := metav1.NowMicro(), &lease.Spec
	if signOf(lease).holder != s.identity {
		spec.HolderIdentity, spec.AcquireTime, spec.LeaseTransitions = &s.identity, &now, new(ptr.Deref(spec.LeaseTransitions, -1)+1)
	}
	spec.RenewTime, spec.LeaseDurationSeconds = &now, new(int32(s.Duration/time.Second))
	return lease
}

// keep renews the Lease, or takes it as soon as it can be written.
func (s *standIn) keep(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, s.RetryPeriod, false, func(ctx context.Context) (bool, error) { // fails only when ctx ends
		s.giveWayTo(s.claim(ctx))
		return s.tenure.standing() == ended, nil
	})
}

// giveWayTo stops the work if err is a *LeaderError.
func (s *standIn) giveWayTo(err error) {
	if errors.As(err, new(*LeaderError)) {
		s.giveWay(err)
	}
}

func (s *standIn) awaitTurn(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, s.RetryPeriod, true, func(ctx context.Context) (bool, error) {
		if standing := s.tenure.standing(); standing == held || standing == ended {
			return standing == held, nil
		}
		_, err := s.readIfAlone(ctx)
		s.giveWayTo(err)
		return err == nil, nil
	})
}

// release lets a standby lead at once. If it fails, the Lease runs out by itself.
func (s *standIn) release(ctx context.Context) {
	s.tenure.end()
	if lease, err := s.read(ctx); err == nil && signOf(lease).holder == s.identity {
		lease.Spec.HolderIdentity, lease.Spec.RenewTime = new(""), new(metav1.NowMicro())
		_, _ = s.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
}
