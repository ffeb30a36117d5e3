package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// syncTimeout bounds a read's wait for a cache that is still filling.
const syncTimeout = 15 * time.Second

// impatient has ended already, so that a cache answers at once or reports a timeout.
var impatient = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// onceFilled makes a read of a cache, and sets a timer only if it has to wait. A
// pass makes dozens of reads, and a timer costs more than most of them.
func onceFilled(ctx context.Context, read func(context.Context) error) error {
	if err := read(impatient); !apierrors.IsTimeout(err) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	return read(ctx)
}
