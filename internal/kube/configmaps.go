package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ConfigMap returns a whole ConfigMap, or nil if there is none. known, which may be nil, is how it
// was last read or written, and is returned unless the cache shows that it has changed since.
func (c *Cluster) ConfigMap(ctx context.Context, key client.ObjectKey, known *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	stored := new(corev1.ConfigMap)
	cached := Metadata(stored)
	err := c.Get(ctx, key, cached)
	if err == nil && known != nil && known.ResourceVersion == cached.ResourceVersion {
		return known, nil
	}
	if err == nil || known != nil && client.IgnoreNotFound(err) == nil {
		err = c.Live.Get(ctx, key, stored)
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return stored, nil
}
