package inject

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/trust"
)

// Lacking names the targets that follow one of the scope's origins and do not hold root.
// A target that the injector has yet to look at counts if it could follow one. Targets
// that are left to cainjector count only if root is in ca.crt, which is all that
// cainjector reads.
func (r *Index) Lacking(ctx context.Context, scope trust.Scope, root *x509.Certificate) trust.Lag {
	annotated, err := r.targets.Keys(ctx, kinds)
	if err != nil {
		return trust.Lag{Concerned: true, Stragglers: []string{"the targets, which cannot be listed"}}
	}
	lag := trust.Lag{LoadTime: rotation.Load}
	injecting, wanted := r.mode.Injecting(), sha256.Sum256(root.Raw)
	behind, reached := sets.New[target.Key](), sets.New[string]()

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, origin := range scope.Origins {
		reached.Insert(r.resolver.Reach(origin.Namespace))
		for key := range r.followers[origin] {
			rec := r.records[key]
			ours := !rec.cainjector || injecting
			if !ours && !scope.InCACrt {
				continue
			}
			// A ConfigMap that follows a leaf below the scope gets its time in that leaf's Trust step.
			direct := scope.OfIssuer || origin.Kind == cmapi.CertificateKind
			lag.Concerned, lag.Mounted = true, lag.Mounted || direct && key.Kind == target.ConfigMap
			for _, entry := range rec.entries {
				if slices.Contains(entry.follows, origin) && !slices.Contains(entry.held, wanted) {
					behind.Insert(key)
					lag.Refusing = lag.Refusing || ours && entry.fed && entry.calls(scope, key, origin)
				}
			}
		}
	}
	for _, key := range annotated {
		// A ConfigMap can follow only what is in its own namespace, or a cluster's CA.
		if _, seen := r.records[key]; !seen && (key.Namespace == "" || reached.HasAny(key.Namespace, "")) {
			behind.Insert(key)
		}
	}
	for key := range behind {
		lag.Concerned, lag.Stragglers = true, append(lag.Stragglers, key.String())
		lag.Backlogged = lag.Backlogged || r.backlog.Has(key.QueueKey(), r.resolver.Cluster.Now())
	}
	slices.Sort(lag.Stragglers)
	return lag
}

// calls reports whether an entry of the target key, which follows origin, is taken to call
// the scope's server. One that belongs to another namespace, and only shares a cluster's CA
// with that server, is not. An issuer's own servers are the pods with its pod certificates,
// and only a cluster-scoped target that names the issuer may hold them all up.
func (e entryRecord) calls(scope trust.Scope, key target.Key, origin trust.Origin) bool {
	if scope.OfIssuer {
		return key.Namespace == "" && origin == e.named
	}
	namespace := scope.Origins[0].Namespace
	return !scope.Serverless && (e.namespace == namespace || key.Namespace == "" && origin.Namespace == namespace)
}

// Using names nothing: a target only trusts, and presents no certificate.
func (*Index) Using(context.Context, *x509.Certificate) trust.Lag { return trust.Lag{} }

// Holding lists the roots in the targets that follow one of the scope's origins.
func (r *Index) Holding(_ context.Context, scope trust.Scope) pki.Certificates {
	bundles := sets.New[string]()
	r.mu.Lock()
	for _, origin := range scope.Origins {
		for key := range r.followers[origin] {
			for _, entry := range r.records[key].entries {
				if slices.Contains(entry.follows, origin) {
					bundles.Insert(string(entry.pem))
				}
			}
		}
	}
	r.mu.Unlock()
	return trust.RootsIn(bundles)
}
