package kube

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tracker queues a key again when anything changes that its last pass read,
// found or not. A read is noted before it is made, so no change is missed and
// objects converge in any order of creation.
type tracker struct {
	// watched has an empty object of each kind that may be read.
	watched map[string]client.Object

	mu     sync.Mutex
	byKey  map[Key]*readSet
	byRead map[Key]*trackedRead
}

// readSet is what one key's last pass read.
type readSet struct {
	key   Key
	reads []*trackedRead
}

// trackedRead is an object, and the passes that read it. With no name it is a list of
// a whole namespace or, with no namespace either, of the whole cluster.
type trackedRead struct {
	object Key
	by     sets.Set[*readSet]
}

func newTracker(kinds []client.Object) *tracker {
	t := &tracker{watched: map[string]client.Object{}, byKey: map[Key]*readSet{}, byRead: map[Key]*trackedRead{}}
	for _, obj := range kinds {
		t.watched[kindOf(obj)] = obj
	}
	return t
}

func (t *tracker) add(key, read Key) error {
	if t.watched[read.Kind] == nil {
		return fmt.Errorf("a bug in certlet: the controller reads %s, and does not list that kind in its Reads", read)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey[key] == nil {
		t.byKey[key] = &readSet{key: key}
	}
	if t.byRead[read] == nil {
		t.byRead[read] = &trackedRead{object: read, by: sets.New[*readSet]()}
	}
	if set, tracked := t.byKey[key], t.byRead[read]; !tracked.by.Has(set) {
		tracked.by.Insert(set)
		set.reads = append(set.reads, tracked)
	}
	return nil
}

func (t *tracker) forget(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	set := t.byKey[key]
	if set == nil {
		return
	}
	for _, read := range set.reads {
		if read.by.Delete(set).Len() == 0 {
			delete(t.byRead, read.object)
		}
	}
	delete(t.byKey, key)
}

// feeds watches some of the kinds that may be read.
func (t *tracker) feeds(c *Cluster, kinds []client.Object) []Feed {
	var feeds []Feed
	for _, empty := range kinds {
		kind := kindOf(empty)
		changed := func(obj client.Object, q Queue) { q.Add(t.keysThatRead(kind, obj)...) }
		feeds = append(feeds, Watch(c, empty, changed))
		if _, isSecret := empty.(*corev1.Secret); isSecret {
			// Each of the two caches has some of the Secrets.
			feeds = append(feeds, Watch(c, client.Object(Metadata(empty)), changed))
		}
	}
	return feeds
}

func (t *tracker) keysThatRead(kind string, obj client.Object) []Key {
	t.mu.Lock()
	defer t.mu.Unlock()
	var keys []Key
	reads := []client.ObjectKey{client.ObjectKeyFromObject(obj), {Namespace: obj.GetNamespace()}, {}}
	if Announces(obj) {
		reads = append(reads, client.ObjectKey{Namespace: obj.GetNamespace(), Name: anyAnnouncer})
	}
	for _, read := range reads {
		if tracked := t.byRead[Key{kind, read}]; tracked != nil {
			for set := range tracked.by {
				keys = append(keys, set.key)
			}
		}
	}
	return keys
}
