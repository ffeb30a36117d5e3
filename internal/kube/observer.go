package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// observer is how the loop learns what a pass reads and writes through a
// Cluster. It travels in the pass's context.
type observer struct {
	// track and await are nil where reads are not tracked.
	track  func(read Key) error
	await  func(*Signal)
	writes *writeLog
}

type observerKey struct{}

// observerOf returns nil outside a pass.
func observerOf(ctx context.Context) *observer {
	o, _ := ctx.Value(observerKey{}).(*observer)
	return o
}

// Untracked returns a context for reads whose changes need not queue the pass's key.
func Untracked(ctx context.Context) context.Context {
	if o := observerOf(ctx); o != nil {
		return context.WithValue(ctx, observerKey{}, &observer{writes: o.writes})
	}
	return ctx
}

// Track queues the pass's key again when the object changes, as if the pass had read it.
func Track(ctx context.Context, object Key) error {
	if o := observerOf(ctx); o != nil && o.track != nil {
		return o.track(object)
	}
	return nil
}

// versions holds the resource versions that writes resulted in. A pass writes an
// object or two, and every key has one of these after a mass issuance, so it is a
// slice: the smallest map is ten times the size.
type versions []objectVersion

type objectVersion struct {
	object  Key
	version string
}

// of is empty for an object that was not written.
func (v versions) of(object Key) string {
	for _, entry := range v {
		if entry.object == object {
			return entry.version
		}
	}
	return ""
}

func (v *versions) set(object Key, version string) {
	*v = append(slices.DeleteFunc(*v, func(entry objectVersion) bool { return entry.object == object }), objectVersion{object, version})
}

// writeLog is the writes of a key's last pass, and of the present one.
type writeLog struct {
	earlier, own versions
	refused      []RefusedWrite
}

// errStale is a read from a cache that has yet to see the key's own write. To
// act on that read would be to do the same work twice.
var errStale = errors.New("the cache is behind an earlier write")

// noteWrite passes on the error of a write, and records its result.
func noteWrite(ctx context.Context, obj client.Object, action string, err error) error {
	if o := observerOf(ctx); o != nil && err == nil {
		o.writes.own.set(Key{kindOf(obj), client.ObjectKeyFromObject(obj)}, obj.GetResourceVersion())
	}
	return noteRefusal(ctx, obj, action, err)
}

// noteRefusal passes on the error of a write, and records it if there is one.
func noteRefusal(ctx context.Context, obj client.Object, action string, err error) error {
	if o := observerOf(ctx); o != nil && err != nil {
		o.writes.refused = append(o.writes.refused, RefusedWrite{obj, action, err})
	}
	return err
}

func checkFresh(ctx context.Context, read Key, version string) error {
	o := observerOf(ctx)
	if o == nil {
		return nil
	}
	written := cmp.Or(o.writes.own.of(read), o.writes.earlier.of(read))
	if !Older(version, written) {
		return nil
	}
	o.writes.own.set(read, written) // the next pass must know too, even if this one goes on without the object
	return fmt.Errorf("%s: %w", read, errStale)
}

// IsRace reports whether a write failed because another came first, or a read
// because the cache is behind. Either way the next pass will see more.
func IsRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errStale)
}

// Older reports whether resource version a came before b.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
