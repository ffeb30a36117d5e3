package issuer

import (
	"context"
	"maps"
	"sync"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// expiries records the end of each `ca` issuer's chain, which no status shows.
type expiries struct {
	mu   sync.Mutex
	ends map[client.ObjectKey]time.Time
}

// set forgets the issuer if end is zero.
func (e *expiries) set(issuer client.ObjectKey, end time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if end.IsZero() {
		delete(e.ends, issuer)
		return
	}
	if e.ends == nil {
		e.ends = map[client.ObjectKey]time.Time{}
	}
	e.ends[issuer] = end
}

// Expiries tells when each `ca` issuer stops being able to sign, or stopped, as
// of its last pass. A key with no namespace is a ClusterIssuer's.
func (r *Resolver) Expiries() map[client.ObjectKey]time.Time {
	r.expiries.mu.Lock()
	defer r.expiries.mu.Unlock()
	return maps.Clone(r.expiries.ends)
}

// expiryOf is zero for an issuer with no readable CA.
func (r *Resolver) expiryOf(ctx context.Context, issuer cmapi.GenericIssuer) time.Time {
	if issuer.GetSpec().CA == nil {
		return time.Time{}
	}
	ca, err := r.caOf(ctx, issuer)
	if err != nil {
		return time.Time{}
	}
	return ca.Chain.End()
}
