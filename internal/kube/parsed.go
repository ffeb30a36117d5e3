package kube

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/certlet/certlet/internal/recent"
)

// Parsed remembers what the most recently used Secrets parse to, so that a CA
// is not parsed again for each of its leaves. The zero value is ready to use.
type Parsed[T any] struct {
	once    sync.Once
	results recent.Cache[types.UID, parsed[T]]
}

type parsed[T any] struct {
	version string
	value   T
	err     error
}

// Of returns the result of parse for this version of the Secret.
func (p *Parsed[T]) Of(secret *corev1.Secret, parse func() (T, error)) (T, error) {
	p.once.Do(func() { p.results = recent.New[types.UID, parsed[T]](rememberedSecrets) })
	result, ok := p.results.Get(secret.UID)
	if !ok || result.version != secret.ResourceVersion {
		result.version = secret.ResourceVersion
		result.value, result.err = parse()
		p.results.Add(secret.UID, result)
	}
	return result.value, result.err
}
