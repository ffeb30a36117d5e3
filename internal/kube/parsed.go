package kube

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/recent"
)

// Parsed remembers what the most recently used Secrets parse to, so that a CA
// is not parsed again for each of its leaves. The zero value is ready to use.
type Parsed[T any] struct {
	once  sync.Once
	cache recent.Cache[client.ObjectKey, parsed[T]]
}

type parsed[T any] struct {
	uid     types.UID
	version string
	value   T
	err     error
}

// Of returns the result of parse for this version of the Secret.
func (p *Parsed[T]) Of(secret *corev1.Secret, parse func() (T, error)) (T, error) {
	key := client.ObjectKeyFromObject(secret)
	result, ok := p.results().Get(key)
	if !ok || result.uid != secret.UID || result.version != secret.ResourceVersion {
		result.uid, result.version = secret.UID, secret.ResourceVersion
		result.value, result.err = parse()
		p.results().Add(key, result)
	}
	return result.value, result.err
}

// Forget lets go of what a deleted Secret held.
func (p *Parsed[T]) Forget(secret client.ObjectKey) { p.results().Remove(secret) }

func (p *Parsed[T]) results() recent.Cache[client.ObjectKey, parsed[T]] {
	p.once.Do(func() { p.cache = recent.New[client.ObjectKey, parsed[T]](rememberedSecrets) })
	return p.cache
}
