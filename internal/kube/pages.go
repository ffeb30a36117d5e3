package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Each visits the objects of a kind, and asks for pageSize of them at a time. It is for a command,
// which has no cache. A visitor that keeps an object keeps its whole page in memory.
func Each[T runtime.Object](ctx context.Context, c client.Reader, empty client.ObjectList, pageSize int64, visit func(T), opts ...client.ListOption) error {
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, page, append(opts, client.Limit(pageSize), client.Continue(next))...); err != nil {
			return err
		}
		err := meta.EachListItem(page, func(item runtime.Object) error {
			visit(item.(T))
			return nil
		})
		if next = page.GetContinue(); err != nil || next == "" {
			return err
		}
	}
}
