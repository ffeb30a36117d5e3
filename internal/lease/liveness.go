package lease

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// This file is how a stand-in tells whether a leader is alive.

// LeaderError is why a stand-in did not start, or was stopped.
type LeaderError struct {
	// Lease is NAMESPACE/NAME. Holder is empty if the leader has come and gone.
	Lease, Holder string
	// Interrupted tells that the stand-in's work had begun.
	Interrupted bool
}

func (e *LeaderError) Error() string {
	who := "another process"
	if e.Holder != "" {
		who = fmt.Sprintf("%q", e.Holder)
	}
	if e.Interrupted {
		return fmt.Sprintf("stopped, because %s has become the leader (Lease %s) and takes the work over: run `certlet doctor` to see what is left", who, e.Lease)
	}
	return fmt.Sprintf("certlet is running: %s is the leader and renews Lease %s, and two writers could undo each other's rotations. "+
		"Run `certlet doctor` to see what it cannot repair, or stop it first by scaling its Deployment to 0", who, e.Lease)
}

// sign is what changes in a Lease whenever a process takes, renews or gives it up.
type sign struct {
	holder  string
	renewed int64 // by the holder's clock, so good only for telling two signs apart
}

func signOf(lease *coordinationv1.Lease) sign {
	if lease == nil {
		return sign{}
	}
	return sign{ptr.Deref(lease.Spec.HolderIdentity, ""), ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).UnixMicro()}
}

// read returns nil if there is no Lease, or no namespace for it.
func (s *standIn) read(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := s.leases.Get(ctx, s.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return lease, err
}

// outwaitHolder returns nil once the Lease has no holder, or has gone unrenewed for its
// whole duration. A holder is alive only if it is seen to renew.
func (s *standIn) outwaitHolder(ctx context.Context) error {
	lease, err := s.read(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether certlet is running (if it is not, --leader-elect=false skips this check): %w", err)
	}
	if s.abandoned = signOf(lease); s.abandoned.holder == "" {
		return nil
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	expiry := time.Now().Add(duration)
	log.FromContext(ctx).Info("waiting to see whether the Lease's holder is alive", "lease", s.describe(), "holder", s.abandoned.holder, "atMost", duration.String())
	return wait.PollUntilContextCancel(ctx, min(s.RetryPeriod, time.Second), false, func(ctx context.Context) (bool, error) {
		expired := time.Now().After(expiry) // before the read, which must not predate the expiry
		lease, err := s.read(ctx)
		switch latest := signOf(lease); {
		case err != nil:
			return false, fmt.Errorf("cannot tell whether certlet is running: %w", err)
		case latest.holder == "":
			s.abandoned = latest
			return true, nil
		case latest != s.abandoned:
			return false, &LeaderError{Lease: s.describe(), Holder: latest.holder}
		default:
			return expired, nil
		}
	})
}

// readIfAlone is read, but returns a *LeaderError if another process has written the
// Lease since it was abandoned.
func (s *standIn) readIfAlone(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := s.read(ctx)
	if latest := signOf(lease); err == nil && lease != nil && latest != s.abandoned && latest.holder != s.identity {
		s.tenure.end()
		return nil, &LeaderError{Lease: s.describe(), Holder: latest.holder}
	}
	return lease, err
}
