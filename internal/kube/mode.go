package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Mode tells which jobs are certlet's at the moment. A controller asks at the start of
// each pass, so that it stops acting as soon as the job is cert-manager's.
type Mode interface {
	Standalone() bool
	Injecting() bool
	// Ready is closed once the mode has first been detected. Until then Standalone and
	// Injecting are false.
	Ready() <-chan struct{}
	OnChange(func())
}

// Known reports whether the mode has been detected.
func Known(mode Mode) bool { return Closed(mode.Ready()) }

// Closed reports whether a channel that announces something by closing has done so.
func Closed(announcement <-chan struct{}) bool {
	select {
	case <-announcement:
		return true
	default:
		return false
	}
}

// OnModeChange queues every key whenever the mode changes.
func OnModeChange(c *Cluster, mode Mode, keys func(context.Context) ([]Key, error)) Feed {
	return func(ctx context.Context, q Queue) {
		mode.OnChange(func() {
			done := c.Activity.Begin()
			go func() {
				defer done()
				_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
					all, err := keys(ctx)
					q.AddAt(Background, all...)
					return err == nil, nil
				})
			}()
		})
	}
}

// Keys returns a function that lists the keys of all objects of list's kind.
func (c *Cluster) Keys(list client.ObjectList) func(context.Context) ([]Key, error) {
	return func(ctx context.Context) ([]Key, error) {
		list := list.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		var keys []Key
		err := meta.EachListItem(list, func(item runtime.Object) error {
			keys = append(keys, KeyOf(item.(client.Object)))
			return nil
		})
		return keys, err
	}
}
