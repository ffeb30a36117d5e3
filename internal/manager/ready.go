package manager

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/kube"
)

// crdTimeout bounds how long a slow API server keeps a replica from being ready.
const crdTimeout = 30 * time.Second

// readiness closes ready once the replica knows its mode and, if standalone, has
// tried to apply cert-manager's CRDs. So whoever waits for the Deployment, as
// `helm install --wait` does, can create Certificates next.
type readiness struct {
	client      client.Client
	mode        kube.Mode
	installCRDs bool
	ready       chan struct{}
}

// NeedLeaderElection is false: in a rolling update the leader is the old replica, which
// may apply no CRDs, and it is not stopped until this standby is ready.
func (readiness) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (r readiness) Start(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-r.mode.Ready():
	}
	defer close(r.ready)
	if !r.installCRDs || !r.mode.Standalone() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, crdTimeout)
	defer cancel()
	if err := install.ApplyCRDs(ctx, r.client, false); err != nil {
		log.FromContext(ctx).Error(err, "cert-manager's CRDs are not applied; the leader will try again")
	}
	return nil
}
