package inject

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/trust"
)

// Index is the injector's record of what each target follows and holds.
// It is the trust.Reader through which rotations wait for targets.
type Index struct {
	targets *target.Store
	mode    kube.Mode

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
	held    []digest
}

func newIndex(targets *target.Store, mode kube.Mode) *Index {
	return &Index{targets: targets, mode: mode, records: map[target.Key]record{}, followers: map[trust.Origin]sets.Set[target.Key]{}}
}

// record stores what t follows and holds. It reports whether t has already matched these
// same roots of its origins, in which case a write now is a repair.
func (r *Index) record(t *target.Target, p plan) (repair bool) {
	rec := record{State: target.State{Key: t.Key, InSync: true}, cainjector: wantsCainjector(t)}
	origins, written := sha256.New(), true
	for _, entry := range p.entries {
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
		rec.entries = append(rec.entries, entryRecord{entry.follows, held})
		rec.Expiry = schedule.Earliest(rec.Expiry, last)
		written = written && (len(entry.merged) == 0 || entry.held.Equal(entry.merged))
		rec.InSync = rec.InSync && written && (len(entry.merged) > 0 || len(entry.follows) == 0 && !rec.cainjector)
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

// Lacking names the targets that follow one of the scope's origins and do not hold root.
// A target that the injector has yet to look at might follow one, so it counts as
// lacking the root. Targets that are left to cainjector count only if root is in ca.crt,
// which is all that cainjector reads.
func (r *Index) Lacking(ctx context.Context, scope trust.Scope, root *x509.Certificate) trust.Lag {
	annotated, err := r.targets.Keys(ctx, kinds)
	if err != nil {
		return trust.Lag{Concerned: true, Stragglers: []string{"the targets, which cannot be listed"}}
	}
	followed := false
	cainjectorCounts := scope.InCACrt || r.mode.Injecting()
	wanted := sha256.Sum256(root.Raw)
	behind := sets.New[string]()

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range annotated {
		if _, seen := r.records[key]; !seen {
			behind.Insert(key.String())
		}
	}
	for _, origin := range scope.Origins {
		for key := range r.followers[origin] {
			rec := r.records[key]
			if rec.cainjector && !cainjectorCounts {
				continue
			}
			followed = true
			if slices.ContainsFunc(rec.entries, func(e entryRecord) bool {
				return slices.Contains(e.follows, origin) && !slices.Contains(e.held, wanted)
			}) {
				behind.Insert(key.String())
			}
		}
	}
	return trust.Lag{Concerned: followed || behind.Len() > 0, Stragglers: sets.List(behind), LoadTime: rotation.Load}
}

// Using names nothing: a target only trusts, and presents no certificate.
func (*Index) Using(context.Context, *x509.Certificate) trust.Lag { return trust.Lag{} }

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
