// Package certimport keeps the Secret of each CertificateImport equal to a certificate whose life is managed elsewhere.
//
// It reaches the source only through importsource.Source. Reading the certificate is
// cheap and is done on a timer. Exporting its key is logged by the source and may be
// billed, so it is done only if the Secret does not hold that certificate and key.
//
// A certificate under a new root waits in the source until the Secret's targets trust that root.
//
//	pass.go, pace.go       when the source is polled
//	poll.go, export.go     one poll, and the export of a key
//	handover.go            the Trust step of a new root
//	repairs.go, secret.go  another writer's changes to the Secret
package certimport

import (
	"context"
	"errors"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/metrics"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
)

// Options configure the controller.
type Options struct {
	Mode     kube.Mode
	Secrets  *tlssecret.Store
	Surveyor *trust.Surveyor
	// Store holds the imports' sources.
	Store importsource.Store
	// AmbientNamespaces are those whose imports may use the controller's own identity.
	AmbientNamespaces []string
	// Once sets no timers for polls, for a run that exits when it comes to rest.
	Once bool
}

// workersPerNamespace is how many workers one namespace can keep waiting for a source that does not answer.
const workersPerNamespace = 4

type reconciler struct {
	Options
	cluster *kube.Cluster
	metrics *metrics.Imports
}

// New returns the CertificateImport controller and its metrics.
func New(cluster *kube.Cluster, options Options) (kube.Loop, *metrics.Imports) {
	r := &reconciler{Options: options, cluster: cluster, metrics: new(metrics.Imports)}
	return kube.Controller[memory]{
		Name:    "import",
		Workers: workersPerNamespace,
		Feeds: []kube.Feed{
			kube.Watch(cluster, &certletv1.CertificateImport{}, kube.Itself),
			kube.OnModeChange(cluster, options.Mode, cluster.Keys(&certletv1.CertificateImportList{})),
		},
		Reads:            []client.Object{&corev1.Secret{}, &cmapi.Certificate{}, &certletv1.CertificateImport{}},
		Reconcile:        r.reconcile,
		NewRepairLimiter: func() kube.RepairLimiter { return new(repairLimiter) },
	}.Loop(cluster), r.metrics
}

func (r *reconciler) reconcile(ctx context.Context, loop *kube.Pass[memory]) error {
	if !kube.Known(r.Mode) {
		// Until the mode is known, a target with cert-manager's annotations counts as
		// cainjector's, and a new root would not wait for it.
		return nil
	}
	imp := new(certletv1.CertificateImport)
	found, err := loop.Load(ctx, imp)
	if err != nil {
		return err
	}
	if !found || imp.DeletionTimestamp != nil {
		r.metrics.Forget(loop.Key.ObjectKey)
		return nil
	}

	p := &pass{Pass: loop, reconciler: r, imp: imp, memory: loop.Recall(imp.UID)}
	if p.memory.generation != imp.Generation {
		*p.memory = memory{generation: imp.Generation, jitter: schedule.JitterOf(string(imp.UID))}
	}
	err = p.run(ctx)
	if errors.Is(err, kube.ErrDeferred) && len(imp.Status.Conditions) > 0 {
		r.metrics.Set(p.Key.ObjectKey, imp.Status, p.memory.polled) // the status stands until the poll
	}
	fault := problem.From(err)
	if err != nil && fault == nil {
		return err
	}

	now := r.cluster.Now() // a poll can take half a minute
	if p.onlyThrottled(fault, now) {
		p.Warn(imp, fault)
		if r.Once {
			return fault // the import stays Ready, but the run has not checked it and must not succeed
		}
		fault = nil
	}
	shown, wake := p.memory.reporter.Status(imp.Namespace, progress.OfConditions(imp.Status.Conditions), p.waiting, now)
	p.wakeUnlessOnce(wake)
	status := statusOf(imp, outcome{secret: p.ownSecret(), fault: fault, shown: shown, wrote: p.memory.wrote}, now)
	r.metrics.Set(p.Key.ObjectKey, status, p.memory.polled)
	if status.NotAfter != nil && status.NotAfter.After(now) {
		p.wakeUnlessOnce(status.NotAfter.Time)
	}
	return client.IgnoreNotFound(r.report(ctx, imp, status))
}

// report writes the status if it has changed, and records a new failure as an Event.
func (r *reconciler) report(ctx context.Context, imp *certletv1.CertificateImport, status certletv1.CertificateImportStatus) error {
	if equality.Semantic.DeepEqual(imp.Status, status) {
		return nil
	}
	before := meta.FindStatusCondition(imp.Status.Conditions, certletv1.ConditionReady)
	after := *meta.FindStatusCondition(status.Conditions, certletv1.ConditionReady)
	news := after.Reason != Synced && after.Reason != Adopting && (before == nil || before.Message != after.Message)
	imp.Status = status
	if err := r.cluster.Status().Update(ctx, imp); err != nil {
		return err
	}
	if news {
		r.cluster.Events.Warn(imp, &problem.Problem{Reason: after.Reason, Message: after.Message})
	}
	return nil
}
