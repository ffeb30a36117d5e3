// Package certificate is the Certificate controller of a standalone certlet.
//
// A pass reads the Secret and the issuer, observes the Secret's readers, obtains a new
// certificate if one is due and Trust is not pending, decides on the phase, and writes
// the Secret and then the status, each at most once. pass.go shows that sequence, and
// phase.go the phases. The Secret is the state: all else can be rebuilt from it.
package certificate

import (
	"context"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/metrics"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
)

// Options are the controller's dependencies and settings.
type Options struct {
	Cluster  *kube.Cluster
	Mode     kube.Mode
	Secrets  *tlssecret.Store
	Resolver *signer.Resolver
	Surveyor *trust.Surveyor
	Tracer   audit.Tracer
	// Direct reports whether an issuer that certlet serves may sign with no
	// CertificateRequest.
	Direct func(namespace string, ref cmmeta.IssuerReference) bool
	// OwnerReferences makes each Certificate the owner of its Secret, so that both are
	// deleted together.
	OwnerReferences bool
	// KeepCandidates has a self-signed certificate that is in Trust outlive a crash.
	KeepCandidates bool
	Backoff        schedule.Backoff
	// Backlog is kept up to date for the Surveyor.
	Backlog *kube.Backlog
	// EarlyEnds is kept up to date with the end of each chain that comes before its leaf's.
	EarlyEnds *metrics.Expiries
}

type reconciler struct {
	Options
	pacer rotation.Pacer
	hasty hastyRenewals
	keys  *keyMaker
	queue kube.Queue
}

// New returns the controller, which acts only while certlet is standalone.
func New(options Options) kube.Loop {
	c := options.Cluster
	r := &reconciler{Options: options, keys: newKeyMaker(&c.Activity)}
	c.Index(&cmapi.CertificateRequest{}, ownerField, func(obj client.Object) []string {
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
			return []string{string(owner.UID)}
		}
		return nil
	})
	return kube.Controller[memory]{
		Name:    "certificate",
		Workers: 16,
		Feeds: []kube.Feed{
			kube.Watch(c, &cmapi.Certificate{}, enqueue),
			r.feedUnclaimed,
			r.keys.feed,
			kube.OnModeChange(c, r.Mode, c.Keys(&cmapi.CertificateList{})),
		},
		Reads: []client.Object{
			&corev1.Secret{}, &cmapi.Certificate{}, &cmapi.CertificateRequest{}, &cmapi.Issuer{}, &cmapi.ClusterIssuer{},
			&certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}, &certletv1.CertificateImport{},
		},
		Reconcile: r.reconcile,
		Backlog:   r.Backlog,
		Release:   (*memory).dropKey,
	}.Loop(c)
}

// neverIssued reports whether crt has had no certificate yet, or only a temporary one.
// Such Certificates are queued ahead of all others: a workload is waiting for each,
// while the others have certificates that work.
func neverIssued(crt *cmapi.Certificate) bool {
	return crt.Status.NotAfter == nil || crt.Status.Revision == nil &&
		crt.Annotations[cmapi.IssueTemporaryCertificateAnnotation] == "true" &&
		certstatus.Condition(crt, cmapi.CertificateConditionReady).Status != cmmeta.ConditionTrue
}

func enqueue(crt *cmapi.Certificate, q kube.Queue) {
	if neverIssued(crt) && !q.Superseded() {
		q.AddAt(kube.Urgent, kube.KeyOf(crt))
	} else {
		q.Add(kube.KeyOf(crt))
	}
}

func (r *reconciler) reconcile(ctx context.Context, loop *kube.Pass[memory]) error {
	switch loop.Key.Kind {
	case reachKind:
		return r.enqueueUnclaimed(kube.Untracked(ctx), loop.Key.Namespace)
	case secretKind:
		return r.reconcileUnclaimed(ctx, loop)
	}
	crt := new(cmapi.Certificate)
	if found, err := loop.Load(ctx, crt); !found || crt.DeletionTimestamp != nil || !r.Mode.Standalone() {
		if err == nil {
			r.EarlyEnds.Set(loop.Key.ObjectKey, time.Time{})
		}
		return err
	}
	p := &pass{Pass: loop, reconciler: r, crt: crt, memory: loop.Recall(crt.UID)}
	p.memory.sawGeneration(crt.Generation)
	o, err := p.run(ctx)
	if o == nil {
		return err
	}

	if o.current != nil {
		r.EarlyEnds.Set(loop.Key.ObjectKey, earlyEnd(*o.current))
	}
	p.Warn(crt, o.problems(crt, p.Now)...)
	shown, wake := p.memory.reporter.Status(crt.Namespace, progress.OfCertificate(crt), o.waiting, p.Now)
	o.shown = shown
	p.WakeAt(wake)
	if status := statusOf(crt, *o, p.Now); !equality.Semantic.DeepEqual(status, crt.Status) {
		before := *crt
		crt.Status = status
		if err := r.Cluster.Status().Update(ctx, crt); err != nil {
			return client.IgnoreNotFound(err)
		}
		for _, caveat := range newCaveats(o.caveats, &before, crt) {
			r.Cluster.Events.Warn(crt, caveat)
		}
	}
	if o.waiting != nil {
		p.rotationReport(ctx).Waiting(o.waiting)
	}
	p.SetPriority(priorityOf(crt))
	if neverIssued(crt) {
		// A timer keeps the key in the priority queue at Urgent. When its private key or its
		// request's answer arrives, the event then finds that entry and keeps its priority,
		// and does not queue it behind all other changes.
		p.WakeAt(p.Now.Add(time.Hour))
	}
	return err
}

func priorityOf(crt *cmapi.Certificate) int {
	if neverIssued(crt) {
		return kube.Urgent
	}
	return kube.Normal
}
