package publish

import (
	"context"
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/published"
	"github.com/certlet/certlet/internal/trust"
)

// caField indexes published ConfigMaps by their issuer's CA Secret.
const caField = "publishedCA"

// Reader is the trust.Reader through which a cluster issuer's rotation waits for its ConfigMaps.
// The leaves under the issuer do not wait for them again.
//
// A ConfigMap that has never existed has no readers, and is not waited for. So neither a full
// quota nor a steady stream of new namespaces holds a rotation up.
type Reader struct {
	cluster     *kube.Cluster
	authorities *authority.Store
	backlog     kube.Backlog

	mu      sync.Mutex
	records map[kube.Key]record
	// states also covers the ConfigMaps that are absent or someone else's, which have no record.
	states map[kube.Key][]published.State
}

// record is what a ConfigMap held when it was last seen. The zero value is for one that certlet no longer keeps up.
type record struct {
	ca  client.ObjectKey
	pem string
}

func newReader(o Options) *Reader {
	r := &Reader{cluster: o.Cluster, authorities: o.Authorities, records: map[kube.Key]record{}, states: map[kube.Key][]published.State{}}
	o.Cluster.Index(kube.Metadata(&corev1.ConfigMap{}), caField, func(configMap client.Object) []string {
		if issuer := published.IssuerOf(configMap); issuer != "" {
			return []string{r.caOf(issuer).String()}
		}
		return nil
	})
	return r
}

func (r *Reader) caOf(issuer string) client.ObjectKey {
	return r.authorities.SecretKey(authority.NewIssuer(client.ObjectKey{Name: issuer}))
}

func (r *Reader) note(key kube.Key, rec record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records[key] = rec
}

// saw notes a ConfigMap that the issuer keeps up.
func (r *Reader) saw(configMap *corev1.ConfigMap, issuer *clusterIssuer) {
	r.note(kube.KeyOf(configMap), record{r.caOf(issuer.Name), published.PEM(configMap)})
}

func (r *Reader) forget(key kube.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.records, key)
}

func (r *Reader) noteStates(key kube.Key, states []published.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(states) == 0 {
		delete(r.states, key)
		return
	}
	r.states[key] = states
}

// States lists the ConfigMaps that issuers want.
func (r *Reader) States() []published.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(r.states))...)
}

// Lacking names the ConfigMaps of the scope's issuer that do not hold root, or have had no pass yet.
func (r *Reader) Lacking(ctx context.Context, scope trust.Scope, root *x509.Certificate) trust.Lag {
	if !scope.OfIssuer {
		return trust.Lag{}
	}
	ca, wanted := scope.Origins[0].ObjectKey, string(pki.PEM(root))
	var marked metav1.PartialObjectMetadataList
	marked.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	if r.cluster.List(ctx, &marked, client.MatchingFields{caField: ca.String()}) != nil {
		return trust.Lag{Concerned: true, Stragglers: []string{"the published ConfigMaps, which cannot be listed"}}
	}

	lag := trust.Lag{Mounted: true}
	count := func(key kube.Key, holds bool) {
		if lag.Concerned = true; !holds {
			lag.Stragglers = append(lag.Stragglers, "ConfigMap/"+key.String())
			lag.Backlogged = lag.Backlogged || r.backlog.Has(key, r.cluster.Now())
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, rec := range r.records {
		if rec.ca == ca {
			count(key, strings.Contains(rec.pem, wanted))
		}
	}
	for i := range marked.Items {
		key := kube.KeyOf(&marked.Items[i])
		if _, visited := r.records[key]; !visited {
			count(key, false)
		}
	}
	slices.Sort(lag.Stragglers)
	return lag
}

// Using names nothing: a ConfigMap only trusts.
func (*Reader) Using(context.Context, *x509.Certificate) trust.Lag { return trust.Lag{} }

// Holding lists the roots in the ConfigMaps of the scope's issuer.
func (r *Reader) Holding(_ context.Context, scope trust.Scope) pki.Certificates {
	files := sets.New[string]()
	r.mu.Lock()
	for _, rec := range r.records {
		if scope.OfIssuer && rec.ca == scope.Origins[0].ObjectKey {
			files.Insert(rec.pem)
		}
	}
	r.mu.Unlock()
	return trust.RootsIn(files)
}
