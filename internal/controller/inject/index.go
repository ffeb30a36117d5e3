package inject

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/trust"
)

// Index is the injector's record of what each target follows and holds.
// It is the trust.Reader through which rotations wait for targets.
type Index struct {
	targets  *target.Store
	mode     kube.Mode
	resolver *signer.Resolver
	backlog  kube.Backlog

	mu        sync.Mutex
	records   map[target.Key]record
	followers map[trust.Origin]sets.Set[target.Key]
}

type digest = [sha256.Size]byte

type record struct {
	target.State
	cainjector bool
	entries    []entryRecord
	// reached is a hash of the origins' trusted and distrusted roots when the target last
	// matched them.
	reached digest
}

type entryRecord struct {
	follows []trust.Origin
	named   trust.Origin
	held    []digest
	// pem is the bundle itself, shared with the target.Store.
	pem []byte
	// namespace is as namespaceOf gives it.
	namespace string
	// fed tells that the entry's origins give it roots.
	fed bool
}

func newIndex(o Options) *Index {
	return &Index{targets: o.Targets, mode: o.Mode, resolver: o.Resolver, records: map[target.Key]record{}, followers: map[trust.Origin]sets.Set[target.Key]{}}
}

// record stores what t follows and holds. It reports whether t has already matched these
// same roots of its origins, in which case a write now is a repair.
func (r *Index) record(t *target.Target, p plan) (repair bool) {
	rec := record{State: target.State{Key: t.Key, InSync: true}, cainjector: wantsCainjector(t)}
	origins, written := sha256.New(), true
	for i, entry := range p.entries {
		var held []digest
		var last time.Time
		for _, root := range entry.held {
			held = append(held, sha256.Sum256(root.Raw))
			if root.NotAfter.After(last) {
				last = root.NotAfter
			}
		}
		for _, root := range entry.bundle.Roots {
			origins.Write(root.Raw)
		}
		for _, distrusted := range entry.bundle.Distrusted {
			origins.Write([]byte(distrusted.Fingerprint))
		}
		rec.entries = append(rec.entries, entryRecord{
			follows: entry.follows, named: entry.named, held: held, pem: t.Entries[i].Bundle, namespace: namespaceOf(t, t.Entries[i]), fed: len(entry.bundle.Roots) > 0,
		})
		rec.Expiry = schedule.Earliest(rec.Expiry, last)
		written = written && (len(entry.merged) == 0 || entry.held.Equal(entry.merged))
		rec.InSync = rec.InSync && written && (len(entry.bundle.Roots) > 0 || len(entry.follows) == 0 && !rec.cainjector)
	}
	wanted := digest(origins.Sum(nil))

	r.mu.Lock()
	defer r.mu.Unlock()
	rec.reached = r.records[t.Key].reached
	repair = rec.reached == wanted
	if written {
		rec.reached = wanted
	}
	r.remove(t.Key)
	r.records[t.Key] = rec
	for _, entry := range rec.entries {
		for _, origin := range entry.follows {
			if r.followers[origin] == nil {
				r.followers[origin] = sets.New[target.Key]()
			}
			r.followers[origin].Insert(t.Key)
		}
	}
	return repair
}

func (r *Index) forget(key target.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(key)
}

func (r *Index) remove(key target.Key) {
	for _, entry := range r.records[key].entries {
		for _, origin := range entry.follows {
			if r.followers[origin].Delete(key).Len() == 0 {
				delete(r.followers, origin)
			}
		}
	}
	delete(r.records, key)
}

// States lists the targets that ask for a bundle.
func (r *Index) States() []target.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	var states []target.State
	for _, rec := range r.records {
		if rec.cainjector || slices.ContainsFunc(rec.entries, func(e entryRecord) bool { return len(e.follows) > 0 }) {
			states = append(states, rec.State)
		}
	}
	return states
}

// ConfigMaps lists the ConfigMaps that follow one of the scope's origins.
func (r *Index) ConfigMaps(scope trust.Scope) []client.ObjectKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	var keys []client.ObjectKey
	for _, origin := range scope.Origins {
		for key := range r.followers[origin] {
			if key.Kind == target.ConfigMap {
				keys = append(keys, key.QueueKey().ObjectKey)
			}
		}
	}
	return keys
}
