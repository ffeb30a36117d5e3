// Package recent is a bounded cache, for results that cost more to get again than to keep.
package recent

import "k8s.io/utils/lru"

// A Cache holds the most recently used values. It is safe for concurrent use.
type Cache[K comparable, V any] struct{ entries *lru.Cache }

// New returns a Cache that holds up to size values.
func New[K comparable, V any](size int) Cache[K, V] { return Cache[K, V]{lru.New(size)} }

// Get returns the zero value if there is none.
func (c Cache[K, V]) Get(key K) (value V, found bool) {
	entry, found := c.entries.Get(key)
	value, _ = entry.(V) // a nil interface, such as a nil error, has no type
	return value, found
}

// Add replaces any value of that key.
func (c Cache[K, V]) Add(key K, value V) { c.entries.Add(key, value) }

// Remove forgets any value of that key.
func (c Cache[K, V]) Remove(key K) { c.entries.Remove(key) }

// Remember returns the value of that key, and calls compute for one if there is none.
func (c Cache[K, V]) Remember(key K, compute func() V) V {
	value, found := c.Get(key)
	if !found {
		value = compute()
		c.Add(key, value)
	}
	return value
}
